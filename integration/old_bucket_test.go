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
	if err != nil {
		w.t.Fatal(err)
	}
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
	if err != nil {
		w.t.Fatal(err)
	}
	defer file.Close()
	var code []struct{ start, end uint64 }
	for _, s := range file.Sections {
		switch last := len(code) - 1; {
		case s.Flags&elf.SHF_EXECINSTR == 0:
		case last >= 0 && code[last].end == s.Addr:
			code[last].end += s.Size
		default:
			code = append(code, struct{ start, end uint64 }{s.Addr, s.Addr + s.Size})
		}
	}
	layout := sha256.Sum256(fmt.Append(nil, code)) // as in "[{4096 4119} {4128 4160}]"
	arch := map[elf.Machine]string{elf.EM_X86_64: "x86_64", elf.EM_AARCH64: "arm64"}[file.Machine]
	put(fmt.Sprintf("v1/build-id/%s-%s-%x", buildID, arch, layout[:8]), key[:])
}

func TestVersion1KeepsAnswering(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The old conversion has other paths, to show which one answers.
	const id = "0123456789abcdef"
	w.Run(`build() { gcc -g -O2 -fdebug-prefix-map=$PWD=/$1 -Wl,--build-id=0x` + id + ` app.c lib.c -o $2; }
		mkdir whole; build old old; build src whole/app; strip old -o src/app
		install -D whole/app served/buildid/` + id + `/debuginfo`)
	lookup := func(flags string) string {
		return "gsymfs lookup src/app " + w.CallTo("old", "probe") + " " + flags + " | cut -f2-"
	}
	oldFrames := strings.ReplaceAll(appFrames, "/src/", "/old/")
	server, _ := w.startS3()
	w.publishAsVersion1("old", id)

	w.want(lookup(""), oldFrames)
	w.want("gsymfs warm src --cache offline >/dev/null; ls s3/symbols/team", "v1")

	// It knows more than DWARF that lacks its .dwo files.
	w.Run(`gcc -g -O2 -gsplit-dwarf -Wl,--build-id=0x` + id + ` app.c lib.c -o skeleton; rm *.dwo
		install -D skeleton partial/buildid/` + id + `/debuginfo`)
	w.want(lookup("--debuginfod file://$PWD/partial"), oldFrames)

	// Debug data, and then a newer conversion, win even once the old one is cached.
	w.want("cp -a cache copy; "+lookup("--cache copy --debuginfod file://$PWD/served"), appFrames)
	w.want(lookup(""), appFrames)

	// Warming mends a damaged pointer.
	w.Run("echo junk | tee s3/symbols/team/v2/build-id/*; gsymfs warm whole --cache mender")
	w.want(lookup("--cache fresh"), appFrames)

	// A server that is down is tried once, and not by every command.
	server.stop(syscall.SIGKILL)
	w.wantIn(lookup("--cache offline 2>&1"), "a server cannot be used", oldFrames)
	w.want(lookup("--cache offline 2>&1"), oldFrames)
}
