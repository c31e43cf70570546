package names

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestDemangleAndShort(t *testing.T) {
	for name, want := range map[string][2]string{
		"parse.cold":                         {"parse.cold", "parse.cold"},
		"_ZN2db5Index5buildEi":               {"db::Index::build(int)", "db::Index::build"},
		"_Z5parsev.isra.0.cold":              {"parse() [clone .isra.0] [clone .cold]", "parse.isra.0.cold"},
		"_Z3maxIiET_S0_S0_":                  {"int max<int>(int, int)", "max"},
		"_Z3foov@plt":                        {"foo()@plt", "foo@plt"},
		"_ZN1AIiElsIcEEvT_":                  {"void A<int>::operator<< <char>(char)", "A::operator<<"},
		"_ZN1AssERKS_":                       {"A::operator<=>(A const&)", "A::operator<=>"},
		"_Z4nameB5cxx11v":                    {"name[abi:cxx11]()", "name"},
		"ns::Box<std::pair<int, int> >::get": {"ns::Box<std::pair<int, int> >::get", "ns::Box::get"},
		"Box<int>::operator< <char>":         {"Box<int>::operator< <char>", "Box::operator<"},
		"Box<int>::operator[]":               {"Box<int>::operator[]", "Box::operator[]"},
		"main.Map[go.shape.int].func1":       {"main.Map[go.shape.int].func1", "main.Map[...].func1"},
		"-[Window draw:]":                    {"-[Window draw:]", "-[Window draw:]"},
		"_Znot mangled":                      {"_Znot mangled", "_Znot mangled"},
		"_ZN3app6worker17h0123456789abcdefE": {"app::worker", "app::worker"},
		"_RINvCs1234_3app4leafhEB2_":         {"app::leaf::<u8>", "app::leaf"},
		"_ZN37_$LT$app..A$LT$T$GT$$u20$as$u20$B$GT$2go17h0123456789abcdefE.llvm.7": {"<app::A<T> as B>::go", "<app::A as B>::go"},
	} {
		if got := [2]string{Demangle(name), Short(name)}; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestDemanglingIsBounded(t *testing.T) {
	// Each template argument is the one before, twice.
	bomb := "_Z1f1AIiiE"
	for i := range 60 {
		previous := "S" + strings.ToUpper(strconv.FormatInt(int64(i), 36)) + "_"
		bomb += "S_I" + previous + previous + "E"
	}
	for _, name := range []string{bomb, "_Z1f" + strings.Repeat("P", MaxMangled) + "i"} {
		if got := Demangle(name); got != name {
			t.Errorf("a name of %d bytes became %d", len(name), len(got))
		}
	}
}

func TestEscapes(t *testing.T) {
	const name = "a/b%\t\"\x1b\xff\u202eé"
	for want, got := range map[string]string{
		`a/b%\x09"\x1b\xff\xe2\x80\xaeé`:  Text(name),
		`a/b%\u0009\"\u001b\ufffd\u202eé`: JSON(name),
		`a%2Fb%25%09"%1B%FF%E2%80%AEé`:    FileName(name),
		"%2E%2E":                          FileName(".."),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	long := strings.Repeat("é", 200)
	if a, b := FileName(long+"a"+long), FileName(long+"b"+long); a == b || len(a) > MaxFileName {
		t.Errorf("long names became %q and %q", a, b)
	}
}

func FuzzNames(f *testing.F) {
	f.Add("_ZN1AIiElsIcEEvT_.cold")
	f.Add("a<b<c>>::operator<\n/%")
	f.Fuzz(func(t *testing.T, name string) {
		path, text := FileName(Short(name)), Text(Demangle(name))
		if len(path) > MaxFileName || strings.Contains(path, "/") || !utf8.ValidString(path+text) || strings.ContainsFunc(path+text, unicode.IsControl) {
			t.Errorf("%q became %q and %q", name, path, text)
		}
		if len(name) < MaxFileName/3 && FromFileName(FileName(name)) != name {
			t.Errorf("%q does not come back from %q", name, FileName(name))
		}
		var back string
		if err := json.Unmarshal([]byte(`"`+JSON(name)+`"`), &back); err != nil || utf8.ValidString(name) && back != name {
			t.Errorf("%q came back from JSON as %q; error %v", name, back, err)
		}
	})
}
