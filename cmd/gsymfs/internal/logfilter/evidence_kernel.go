package logfilter

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/symbolizer"
)

// checkRelease holds a kernel to the log's banner, and a module to its release.
// It also reports whether the banner is there and agrees.
func (b *build) checkRelease(kernel *kernelBuild) (agrees bool, err error) {
	if kernel.release == "" || b.image == nil {
		return false, nil
	}
	if b.image.Relocatable {
		return b.checkVermagic(kernel.release)
	}
	banners := b.image.kernelBanners()
	if len(banners) == 0 || slices.ContainsFunc(banners, kernel.matches) {
		return len(banners) > 0, nil
	}
	// The first banner of a newer kernel is a stand-in without the build's number.
	release, rest, _ := strings.Cut(banners[len(banners)-1], " ")
	_, stamps, _ := strings.Cut(rest, " #")
	return false, contradictionf("it is Linux %s #%s, and the log is from %s %s", release, stamps, kernel.release, strings.Join(kernel.stamps, " "))
}

// matches takes a banner from its release on.
func (k *kernelBuild) matches(banner string) bool {
	return strings.HasPrefix(banner, k.release+" ") && !slices.ContainsFunc(k.stamps, func(stamp string) bool {
		return !strings.Contains(banner+" ", " "+stamp+" ")
	})
}

func (m *image) kernelBanners() []string {
	if m.banners != nil {
		return m.banners
	}
	const longest = 1024
	m.banners = []string{}
	for _, rest := range bytes.Split(m.section(".rodata"), []byte("Linux version "))[1:] {
		banner, _, _ := bytes.Cut(rest[:min(len(rest), longest)], []byte{0})
		if len(banner) > 0 && '0' <= banner[0] && banner[0] <= '9' {
			m.banners = append(m.banners, string(bytes.TrimSpace(banner)))
		}
	}
	return m.banners
}

func (b *build) checkVermagic(release string) (agrees bool, err error) {
	fields := strings.Split(string(b.image.section(".modinfo")), "\x00")
	for _, field := range fields {
		magic, ok := strings.CutPrefix(field, "vermagic=")
		if !ok {
			continue
		}
		built, _, _ := strings.Cut(magic, " ")
		// With symbol versions, a vendor's module loads into other releases too.
		portable := strings.Contains(magic, "modversions") && !slices.Contains(fields, "intree=Y")
		if built != release && !portable {
			return false, contradictionf("it is for Linux %s, and the log is from %s", built, release)
		}
		return built == release, nil
	}
	return false, nil
}

// lacksKernelSymbol reports whether it counts against the build that none of the
// functions found under a frame's name has its size.
func (b *build) lacksKernelSymbol(frame *stackFrame) bool {
	found, _ := b.binary.Symbols(frame.Function) // the search for its size has read them
	// A bare GSYM has no aliases, nor the labels that cut a function short.
	if b.binary.Info().Origin == symbolizer.Given {
		return slices.ContainsFunc(found, func(r gsym.Range) bool { return r.Size() < frame.Size })
	}
	if len(found) > 0 {
		return true
	}
	madeAtRunTime := hasPrefix(frame.Function, "bpf_prog_", "bpf_trampoline_", "bpf_dispatcher_", "bpf__")
	return !madeAtRunTime && !b.mayHaveSymbol(frame.Function)
}

// mayHaveSymbol looks among all the names, since the kernel prints those of data
// in the same way, and some versions leave off a compiler's suffix.
func (b *build) mayHaveSymbol(name string) bool {
	debug, err := b.pool.get(symbolizer.Target{Path: b.best().DebugFile})
	if err != nil {
		return true
	}
	names := debug.section(".strtab")
	return len(names) == 0 || bytes.Contains(names, []byte(name+"\x00")) || bytes.Contains(names, []byte(name+".llvm."))
}

// mostAlternativeBytes is two replaced instructions. In Debian's 6.1, one dump in
// 2,000 has any alternative that is no call, jump or nop, such as rdtscp for rdtsc.
const mostAlternativeBytes = 12

// checkCodeDump holds the build to a Code: line. A program's code runs as it
// is stored, but the kernel patches its own.
func (b *build) checkCodeDump(frame *stackFrame, at uint64, sameBanner bool) error {
	if frame.code == nil || b.image == nil {
		return nil
	}
	ran, before := frame.code.bytes(b.image.Order, b.image.Arch)
	found := b.code.Compare(at-uint64(before), ran)
	differs := found.Patched+found.Different > 0
	if frame.kind == kernelSymbol {
		// An alternative can stand in for any instruction, so a banner outweighs a few.
		excused := 0
		if sameBanner && b.image.Has(".altinstructions") {
			excused = mostAlternativeBytes
		}
		differs = found.Different > excused || found.Patched > 4*found.Same
	}
	if differs {
		return contradictionf("its code at %#x is not what the Code: line has", at)
	}
	return nil
}

// bytes returns the code in the order of memory, and how much of it lies before the program counter.
func (d *codeDump) bytes(order binary.ByteOrder, arch string) (code []byte, before int) {
	// These two store instructions the little-endian way, whatever their data.
	reversed := order == binary.LittleEndian || arch == "arm64" || arch == "riscv"
	for i, text := range d.words {
		if i == d.counter {
			before = len(code)
		}
		if len(text) != len(d.words[d.counter]) && i > d.counter { // a word of the text that follows
			break
		}
		word, _ := hex.DecodeString(text) // a line that was cut can end in half a byte
		if reversed {
			slices.Reverse(word)
		}
		code = append(code, word...)
	}
	return code, before
}
