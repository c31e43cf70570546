package standin

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/symbolizer"
)

func TestLLVMText(t *testing.T) {
	const (
		first = "ns::f13()\n/src/main.cc:1:0\n\n"
		both  = "ns::f1()\n/src/main.cc:85:0\nns::f13()\n/src/main.cc:8:0\n\n"
		miss  = "??\n??:0:0\n\n"
	)
	checkSessions(t, Symbolizer, []session{
		{name: "version", args: "-v", stdout: "llvm-symbolizer (gsymfs) v1.2.3\n"},
		{name: "demangled inline frames by default", args: "--obj=app 0x401010", stdout: both},
		{name: "decimal without 0x", args: "--exe app 4198400 401000", stdout: first + miss},
		{name: "a symbol", args: "-ae app _ZN2ns3f13Ev+0x10", stdout: "0x401010\n" + both},
		{name: "an unknown symbol has no address", args: "-ae app nothing", stdout: miss},
		{name: "an adjusted address", args: "--print-address --adjust-vma=0x1000 -e app 0x402000", stdout: "0x402000\n" + first},

		{name: "mangled", args: "--no-demangle -e app 0x401000", stdout: "_ZN2ns3f13Ev\n/src/main.cc:1:0\n\n"},
		{name: "a long flag with one dash", args: "-demangle=false -obj=app 0x401000", stdout: "_ZN2ns3f13Ev\n/src/main.cc:1:0\n\n"},
		{name: "the last of a pair wins", args: "--no-inlines --inlining -e app 0x401010", stdout: both},
		{name: "short names", args: "--functions=short -se app 0x401000", stdout: "ns::f13\nmain.cc:1:0\n\n"},
		{name: "no names", args: "-f=none -pse app 0x401010", stdout: "main.cc:85:0\nmain.cc:8:0\n\n"},
		{name: "no inlines gives the outer name", args: "--no-inlines -se app 0x401010", stdout: "ns::f13()\nmain.cc:85:0\n\n"},
		{name: "but GNU gives the inner", args: "--no-inlines --output-style=gnu -se app 0x401010", stdout: "ns::f1()\nmain.cc:85\n"},
		{
			name: "pretty", args: "-apse app 0x401010 0x1",
			stdout: "0x401010: ns::f1() at main.cc:85:0\n (inlined by) ns::f13() at main.cc:8:0\n\n0x1: ?? at ??:0:0\n\n",
		},
		{
			name: "verbose", args: "--verbose -apse app 0x401000",
			stdout: "0x401000: ns::f13() at   Filename: main.cc\n  Line: 1\n  Column: 0\n\n",
		},

		{name: "a module on each line", input: "CODE \"my app\" 0x401000\nmy app 0x401010\n", stdout: first + both},
		{name: "a missing variable", input: "DATA app 0x1\n", stdout: "??\n0 0\n??:?\n\n"},
		{name: "local variables", input: "FRAME app 0x401000\n", stdout: "??\n\n"},
		{name: "bad requests", input: "\nCODE\napp\napp 0x401000\n", stdout: miss + miss + miss + first},
		{
			name: "an unreadable module warns once", input: "absent 0x1\nabsent 0x2\napp 0x401000\n",
			stdout: miss + miss + first,
			stderr: "llvm-symbolizer: absent: no such file or directory\n",
		},
	})
}

func TestLLVMJSON(t *testing.T) {
	frame := func(file, function string, line int) string {
		return fmt.Sprintf(`{"Column":0,"Discriminator":0,"FileName":%q,"FunctionName":%q,"Line":%d,`, file, function, line) +
			`"StartAddress":"","StartFileName":"","StartLine":0}`
	}
	hit := `{"Address":"0x401010","ModuleName":"app","Symbol":[` +
		frame("/src/main.cc", "ns::f1()", 85) + "," + frame("/src/main.cc", "ns::f13()", 8) + "]}"
	miss := `{"Address":"0x1","ModuleName":"app","Symbol":[` + frame("", "", 0) + "]}"
	const asJSON = "--output-style=JSON"
	checkSessions(t, Symbolizer, []session{
		{name: "a line for each request", args: asJSON, input: "CODE app 0x401010\napp 0x1\n", stdout: hit + "\n" + miss + "\n"},
		{name: "an array for one argument", args: asJSON + " -e app 0x1", stdout: "[" + miss + "]\n"},
		{name: "an array for several", args: asJSON + " -e app 0x401010 0x1", stdout: "[" + hit + "," + miss + "]\n"},
		{name: "no address", args: asJSON, input: "app\n", stdout: `{"ModuleName":"app","Symbol":[` + frame("", "", 0) + "]}\n"},
		{
			name: "a missing variable", args: asJSON, input: "DATA app 0x1\n",
			stdout: `{"Address":"0x1","Data":{"Name":"","Size":"0x0","Start":"0x0"},"ModuleName":"app"}` + "\n",
		},
		{
			name: "local variables", args: asJSON, input: "FRAME app 0x1\n",
			stdout: `{"Address":"0x1","Frame":[],"ModuleName":"app"}` + "\n",
		},
		{
			name: "an unreadable module, with a name that would control a terminal", args: asJSON, input: "a\x1b\u202e\"<b 0x1\n",
			stdout: `{"Address":"0x1","Error":{"Message":"no such file or directory"},"ModuleName":"a\u001b\u202e\"<b"}` + "\n",
			stderr: `llvm-symbolizer: a\x1b\xe2\x80\xae"<b: no such file or directory` + "\n",
		},
		{
			name: "a build ID", args: asJSON, input: "BUILDID:abc 0x1\n",
			stdout: `{"Address":"0x1","Error":{"Message":"encoding/hex: odd length hex string"},"ModuleName":"ABC"}` + "\n",
			stderr: "llvm-symbolizer: BUILDID:abc: encoding/hex: odd length hex string\n",
		},
	})
}

// withFlags returns a tool that has read its flags, and has no engine.
func withFlags(t *testing.T, env Env, args string) *llvmSymbolizer {
	t.Helper()
	tool := newLLVMSymbolizer(env, symbolizerDialect)
	if done, err := tool.parseFlags(strings.Fields(args)); done {
		t.Fatalf("%s: the run is over, with the error %v", args, err)
	}
	return tool
}

func TestLLVMPrintsAVariable(t *testing.T) {
	r := reply{
		request:  request{command: commandData, module: "app"},
		variable: symbolizer.Symbol{Name: "_ZN2ns5countE", Start: 0x100, End: 0x110},
	}
	for args, want := range map[string]string{
		"":                    "ns::count\n256 16\n??:?\n\n",
		"--no-demangle":       "_ZN2ns5countE\n256 16\n??:?\n\n",
		"--output-style=JSON": `{"Data":{"Name":"ns::count","Size":"0x10","Start":"0x100"},"ModuleName":"app"}` + "\n",
	} {
		if got := withFlags(t, Env{}, args).appendReply(nil, &r); string(got) != want {
			t.Errorf("with %q, got %q, want %q", args, got, want)
		}
	}
}

func TestLLVMFlagsChooseTheServers(t *testing.T) {
	env := Env{Options: symbolizer.Options{Debuginfod: []string{"ours"}}, DebuginfodURLs: []string{"theirs"}}
	for args, want := range map[string][]string{
		"":                             {"ours"},
		"--debuginfod":                 {"ours", "theirs"},
		"--debuginfod --no-debuginfod": nil,
		"--no-debuginfod --debuginfod": {"ours", "theirs"},
	} {
		if got := withFlags(t, env, args).Options.Debuginfod; !slices.Equal(got, want) {
			t.Errorf("with %q, the servers are %q, want %q", args, got, want)
		}
	}
}

func TestLLVMFlagsAddDebugFolders(t *testing.T) {
	env := Env{Options: symbolizer.Options{DebugDirs: []string{"a"}}}
	got := withFlags(t, env, "--debug-file-directory=b,c --debug-file-directory d").Options.DebugDirs
	if want := []string{"a", "b,c", "d"}; !slices.Equal(got, want) {
		t.Errorf("the folders are %q, want %q", got, want)
	}
}

var requestCases = []struct {
	line, defaultModule string
	want                request
}{
	{"0x1", "app", request{commandCode, "app", "0x1", false}},
	{"0x1 0x2", "app", request{commandCode, "app", "0x1", false}},
	{"0001 T work", "app", request{commandCode, "app", "0001", false}},
	{`"my app" 0x1 # why`, "", request{commandCode, "my app", "0x1", false}},
	{"DATA 0x1", "app", request{commandData, "app", "0x1", false}},
	{"lib.so 0x1", "app", request{commandCode, "lib.so", "0x1", false}},
	{"lib.so\t  main+1", "", request{commandCode, "lib.so", "main+1", false}},
	{"CODE my app 0x1", "", request{commandCode, "my app", "0x1", false}},
	{`FRAME "my app" 0x1`, "", request{commandFrame, "my app", "0x1", true}},
	{`"my app" 0x1`, "", request{commandCode, "my app", "0x1", false}},
	{`CODE 'my app' 0x1`, "", request{commandCode, "my app", "0x1", false}},
	{`FILE:"app" 0x1`, "", request{commandCode, "app", "0x1", false}},
	{`"app' 0x1`, "", request{commandCode, `"app'`, "0x1", false}},
	{`" 0x1`, "", request{commandCode, `"`, "0x1", false}},
	{"BUILDID:ab12 0x1", "", request{commandCode, "BUILDID:ab12", "0x1", false}},
	{"code app 0x1", "", request{commandCode, "code app", "0x1", false}},
	{"app", "", request{commandCode, "app", "", false}},
	{"DATA", "", request{commandData, "", "", false}},
	{"", "app", request{commandCode, "app", "", false}},
}

func TestParseRequest(t *testing.T) {
	for _, c := range requestCases {
		if got := parseRequest(c.line, c.defaultModule); got != c.want {
			t.Errorf("parseRequest(%q, %q) = %+v, want %+v", c.line, c.defaultModule, got, c.want)
		}
	}
}

func FuzzParseRequest(f *testing.F) {
	for _, c := range requestCases {
		f.Add(c.line, c.defaultModule)
	}
	f.Fuzz(func(t *testing.T, line, defaultModule string) {
		r := parseRequest(line, defaultModule)
		if !slices.Contains([]string{commandCode, commandData, commandFrame}, r.command) {
			t.Errorf("the command is %q", r.command)
		}
		if r.module != defaultModule && !strings.Contains(line, r.module) {
			t.Errorf("the module %q is not in the line", r.module)
		}
		if strings.ContainsAny(r.operand, " \t") || !strings.Contains(line, r.operand) {
			t.Errorf("the operand %q is not a word of the line", r.operand)
		}

		// Whatever the path holds, it survives a sanitizer's quotes.
		sanitizers := request{command: r.command, module: r.module, operand: "0x1", fromSanitizer: true}
		if got := parseRequest(r.command+` "`+r.module+`" 0x1`, defaultModule); got != sanitizers {
			t.Errorf("in a sanitizer's form, %+v came back as %+v", sanitizers, got)
		}

		// A reply repeats the module, and pprof reads it as one line.
		text := withFlags(t, Env{}, "--output-style=JSON").appendReply(nil, &reply{request: r})
		if !json.Valid(text) || strings.Count(string(text), "\n") != 1 {
			t.Errorf("the reply is not one line of JSON: %q", text)
		}
	})
}

func TestParseTarget(t *testing.T) {
	for module, want := range map[string]symbolizer.Target{
		"app":          {Path: "app", Arch: "default"},
		"app:arm64e":   {Path: "app", Arch: "arm64e"},
		"app:x86_64h":  {Path: "app", Arch: "x86_64h"},
		"app:2":        {Path: "app:2", Arch: "default"},
		"dir:arm/app":  {Path: "dir:arm/app", Arch: "default"},
		"lib:arm64.so": {Path: "lib:arm64.so", Arch: "default"},
	} {
		if got := parseTarget(module, "default"); got != want {
			t.Errorf("parseTarget(%q) = %+v, want %+v", module, got, want)
		}
	}
}

func TestParseSymbol(t *testing.T) {
	for text, want := range map[string]symbolizer.Address{
		"main":         {Function: "main"},
		"main+0x13":    {Function: "main", Value: 0x13},
		"main+13":      {Function: "main", Value: 13},
		"operator+":    {Function: "operator+"},
		"operator++1":  {Function: "operator+", Value: 1},
		"main+nothing": {Function: "main+nothing"},
		"+1":           {Function: "+1"},
	} {
		if got := parseSymbol(text); got != want {
			t.Errorf("parseSymbol(%q) = %+v, want %+v", text, got, want)
		}
	}
}
