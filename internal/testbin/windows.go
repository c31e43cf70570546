package testbin

// Windows starts a script with a $CC and a $LD for Microsoft's ABI. Set $TARGET first for another processor than x86-64.
const Windows = `CC="clang --target=${TARGET:-x86_64}-pc-windows-msvc -O2 -fno-rtti -fno-exceptions -c"
	LD='lld-link -nodefaultlib -entry:main -subsystem:console'
`

// WithPDB is a script that builds app.exe and app.pdb from the C sample.
const WithPDB = Windows + "$CC -g -gcodeview app.c lib.c; $LD -debug app.o lib.o -out:app.exe\n"

// ForWindows returns a script for each processor, which starts with [Windows].
func ForWindows(script string) map[string]string {
	scripts := map[string]string{}
	for _, target := range []string{"x86_64", "aarch64", "i686", "thumbv7"} {
		scripts[target] = "TARGET=" + target + "\n" + Windows + script
	}
	return scripts
}
