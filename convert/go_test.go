package convert_test

import (
	"os"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// inGoFolder starts a script in a folder that has the Go sample as its only source.
const inGoFolder = "mkdir go; cp app.go.txt go/main.go; cd go\n"

func TestGoBefore120WithoutDWARF(t *testing.T) {
	const root = "/usr/lib/go-1.19"
	if _, err := os.Stat(root); err != nil {
		testbin.Unavailable(t, "Go 1.19 is not installed")
	}
	scripts := map[string]string{}
	for name, build := range map[string]string{
		"plain": "$GO build", "pie": "$GO build -buildmode=pie", "windows": "GOOS=windows $GO build",
		"mips": "STRIP=mipsel-linux-gnu-strip; GOARCH=mips $GO build",
	} {
		// llvm-strip damages the section names of these releases.
		scripts[name] = inGoFolder + "unset GOROOT GOFLAGS; STRIP=strip GO=" + root + "/bin/go\n" +
			build + " -o ../plain main.go; $STRIP ../plain -o ../app"
	}
	testbin.Each(t, scripts, wantGoTwins)
}

func TestGoBehindPackedRelocations(t *testing.T) {
	scripts := map[string]string{}
	for name, c := range map[string]struct{ mode, flags, section, strip string }{
		"relr":             {"pie", "-fuse-ld=lld -Wl,-z,pack-relative-relocs", "RELR", "--strip-all"},
		"android":          {"c-shared", "-fuse-ld=lld -Wl,--pack-dyn-relocs=android", "ANDROID_RELA", "--strip-all"},
		"android-segments": {"pie", "-fuse-ld=lld -Wl,--pack-dyn-relocs=android", "ANDROID_RELA", "--strip-sections"},
		"rela-segments":    {"c-shared", "-fuse-ld=lld", "RELA", "--strip-sections"},
	} {
		scripts[name] = inGoFolder + `echo 'package main; import "C"' >c.go
			CGO_ENABLED=1 go build -buildmode=` + c.mode + ` -ldflags='-extldflags "` + c.flags + `"' -o ../plain *.go; cd ..
			llvm-readelf -SW plain | grep ' ` + c.section + ` '; llvm-objcopy ` + c.strip + " plain app"
	}
	testbin.Each(t, scripts, wantGoTwins)
}

func TestGoWithoutSections(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run(inGoFolder + "go build -o ../plain main.go; llvm-objcopy --strip-sections ../plain ../app")
	wantGoTwins(t, d)
}
