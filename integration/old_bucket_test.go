package integration

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// publishAsVersion1 writes a binary's conversion into the bucket's folder. It spells
// out what version 1 wrote, and must never follow a change to the product.
func (w *world) publishAsVersion1(path, buildID string) {
	w.t.Helper()
	encoder, err := zstd.NewWriter(nil)
	w.check(err)
	put := func(name string, content []byte) {
		packed := encoder.EncodeAll(content, nil)
		sum := sha256.Sum256(slices.Concat([]byte(name), []byte{0}, packed))
		w.Write("s3/symbols/team/"+name, slices.Concat(sum[:], packed))
	}

	w.Run("gsymfs convert " + path + " -o old.gsym")
	gsym := w.Read("old.gsym")
	noWarningsAliasesOrVariables := []byte{0, 0, 0}
	entry := binary.LittleEndian.AppendUint64(slices.Concat(gsym, noWarningsAliasesOrVariables), uint64(len(gsym)))
	key := sha256.Sum256([]byte("of inputs that are long gone"))
	put(fmt.Sprintf("v1/entries/%x", key), entry)

	file, err := elf.Open(w.Join(path))
	w.check(err)
	defer file.Close()
	layout := sha256.Sum256(fmt.Append(nil, codeRanges(file))) // as in "[{4096 4119} {4128 4160}]"
	arch := map[elf.Machine]string{elf.EM_X86_64: "x86_64", elf.EM_AARCH64: "arm64"}[file.Machine]
	put(fmt.Sprintf("v1/build-id/%s-%s-%x", buildID, arch, layout[:8]), key[:])
}

type addressRange struct{ start, end uint64 }

// codeRanges returns the executable sections, with those that touch joined.
func codeRanges(file *elf.File) (code []addressRange) {
	for _, s := range file.Sections {
		if s.Flags&elf.SHF_EXECINSTR == 0 {
			continue
		}
		if last := len(code) - 1; last >= 0 && code[last].end == s.Addr {
			code[last].end += s.Size
		} else {
			code = append(code, addressRange{s.Addr, s.Addr + s.Size})
		}
	}
	return code
}

func TestVersion1KeepsAnswering(t *testing.T) {
	t.Parallel()
	const id = "0123456789abcdef"
	w := newWorld(t)
	w.setenv("ID=" + id)
	// The old conversion has other paths, to show which one answers.
	w.Run(`gcc -g -O2 -fdebug-prefix-map=$PWD=/old -Wl,--build-id=0x$ID app.c lib.c -o old
		strip old -o src/app

		mkdir whole
		gcc $CFLAGS -Wl,--build-id=0x$ID app.c lib.c -o whole/app
		install -D whole/app served/buildid/$ID/debuginfo

		gcc $CFLAGS -gsplit-dwarf -Wl,--build-id=0x$ID app.c lib.c -o skeleton
		rm *.dwo
		install -D skeleton partial/buildid/$ID/debuginfo`)
	call := w.CallTo("old", "probe")
	oldFrames := strings.ReplaceAll(appFrames, "/src/", "/old/")
	s3, _ := w.startS3()
	w.publishAsVersion1("old", id)

	// It answers, and is not published again as the current version's.
	w.wantLookup("src/app", call, oldFrames)
	w.Run("gsymfs warm src --cache offline")
	w.want("ls s3/symbols/team", "v1")

	// It knows more than DWARF that lacks its .dwo files.
	w.wantLookup("src/app", call, oldFrames, "--debuginfod file://$PWD/partial")

	// Debug data, and then a newer conversion, win even once the old one is cached.
	w.Run("cp -a cache copy")
	w.wantLookup("src/app", call, appFrames, "--cache copy --debuginfod file://$PWD/served")
	w.wantLookup("src/app", call, appFrames)

	// Warming mends a damaged pointer.
	w.Run("echo junk | tee " + currentObjects + "/build-id/*")
	w.Run("gsymfs warm whole --cache mender")
	w.wantLookup("src/app", call, appFrames, "--cache fresh")

	// A server that is down is tried once, and not by every command.
	s3.stop(syscall.SIGKILL)
	stderr := w.wantLookup("src/app", call, oldFrames, "--cache offline")
	w.wantContains("the warning", stderr, "a server cannot be used")
	w.wantNoWarning(w.wantLookup("src/app", call, oldFrames, "--cache offline"))
}
