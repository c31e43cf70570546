package names

import (
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

var windowsNames = map[string][2]string{
	"on_click@8":                {"on_click", "on_click"},
	"@fast@12":                  {"fast", "fast"},
	"vector@@16":                {"vector", "vector"},
	"_ZN5panel8on_clickEii@8":   {"panel::on_click(int, int)", "panel::on_click"},
	"?build@Index@db@@QEAAHH@Z": {"db::Index::build(int)", "db::Index::build"},
	"??1?$Box@H@@QEAA@XZ":       {"Box<int>::~Box<int>(void)", "Box::~Box"},
	"??BBox@@QEBA_NXZ":          {"Box::operator bool(void) const", "Box::operator bool"},
	"?count@db@@3HA":            {"db::count", "db::count"},
	"?f@A@@W7EAAXXZ":            {"[thunk]: A::f`adjustor{8}'(void)", "A::f`adjustor{8}'"},
	"??R<lambda_1>@?0??f@@YAXXZ@QEBAXXZ": {
		"`void __cdecl f(void)'::`1'::<lambda_1>::operator()(void) const", "`f'::`1'::<lambda_1>::operator()",
	},
	// As a PDB has them.
	"f::<lambda_1>::operator()": {"f::<lambda_1>::operator()", "f::<lambda_1>::operator()"},
	"std::operator<<char>":      {"std::operator<<char>", "std::operator<"},
	"std::operator<<<char>":     {"std::operator<<<char>", "std::operator<<"},
}

func TestWindowsNames(t *testing.T) {
	for name, want := range windowsNames {
		if got := [2]string{Demangle(name), Short(name)}; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestUnsureNamesStay(t *testing.T) {
	// Each template argument is the one before, twice.
	bomb := "V?$A@H@@"
	for range 60 {
		bomb = "V?$A@" + bomb + "V1@@@"
	}
	for _, name := range []string{
		"memcpy@GLIBC_2.2.5", "memcpy@@GLIBC_2.14", "f@3", "f@+4", "f@", "@8", "a b@8", "??", "?f@@YAXXZjunk", "?f@@YAX", "?f@@YAX0@Z",
		"??_7Index@@6B@", "??@0123456789abcdef0123456789abcdef@", "?f@@YAX" + bomb + "@Z",
	} {
		if got := Demangle(name); got != name {
			t.Errorf("%s became %.100s", name, got)
		}
	}
}

const microsoftSource = `
namespace ns {
enum class Colour {}; union Either {};
template <class... T> struct Pack {};
template <auto V> struct Value {};
struct Left { virtual void both(); }; struct Right { virtual void both(); };
struct Item : Left, Right {
  Item() {} virtual ~Item() {} void both() override {}
  int field; static int shared;
  operator const char *() const { return 0; }
  template <class T> operator T *() volatile && { return 0; }
  template <class T> Item &operator<<(T) { return *this; }
  bool operator<(const Item &) const & { return true; }
protected:
  static long __stdcall callback(int, ...);
};
int Item::shared = Item() < Item();
long Item::callback(int, ...) { return 0; }
}
using namespace ns;
namespace { template <class... T> void hidden(T...) {} }
void operator delete(void *) noexcept {}
void __fastcall scalars(signed char, unsigned short, long long, wchar_t, char16_t, bool, long double, decltype(nullptr)) {}
void pointers(char *const *, const volatile int *__restrict, Item &&, int (&)[2][3], const char (*)[], Either, Either) {}
void (*callbacks(int (__vectorcall *)(float) noexcept, int Item::*, Colour (Item::*)(Item *) const, void (*const *)()))(int) { return 0; }
auto deduced(Item item) {
  static int local = item.field;
  auto lambda = [](auto x) { return x; };
  hidden(lambda, Pack<>(), Pack<const int, int[3], void(int), Pack<Item, Item>>(), Value<-17>(), Value<&scalars>(), Value<&Item::shared>());
  (item << 1) << "";
  return lambda(local) + *(const char *)item + *(int *)Item();
}`

func TestMicrosoftNamesMatchLLVM(t *testing.T) {
	d := testbin.NewDir(t)
	d.Write("names.cc", []byte(microsoftSource))
	// Strings, tables and type information, which start with ??_, stay as they are. Destructors do not.
	list := d.Run(`for target in x86_64 i686; do clang --target=$target-pc-windows-msvc -std=c++20 -w -c names.cc -o $target.obj; done
		llvm-nm --just-symbol-name *.obj | grep '^?' | grep -v '^??_[7CR]' | tee list`)
	mangled := strings.Fields(list)
	answers := strings.Split(d.Run("llvm-undname <list"), "\n\n")
	if len(mangled) < 40 || len(answers) != len(mangled) {
		t.Fatalf("%d names have %d answers", len(mangled), len(answers))
	}
	for i, name := range mangled {
		// LLVM adds the access, the calling convention and the type around the name.
		got := strings.TrimPrefix(Demangle(name), "[thunk]: ")
		_, want, _ := strings.Cut(answers[i], "\n")
		if got == name || !strings.Contains(want, got) {
			t.Errorf("%s: got %s, want a part of %s", name, got, want)
		}
	}
}

func FuzzMicrosoftNames(f *testing.F) {
	for name := range windowsNames {
		f.Add(name)
	}
	f.Add("??$g@$1?x@@3HA$0?BB@$$A6AXH@Z@@YAP6AXH@ZAEAY112$$CBHP8A@@EBAXXZPEQ1@H0ZZ")
	f.Fuzz(func(t *testing.T, name string) {
		text, short := Demangle(name), Short(name)
		if isMicrosoft(name) && (text == "" || short == "" || len(text) > max(len(name), MaxDemangled)) {
			t.Errorf("%q became %q and %q", name, text, short)
		}
		// A search by name relies on this.
		if stem := Stem(short); isMicrosoft(name) && !strings.Contains(name, stem) {
			t.Errorf("%q lacks the stem %q of %q", name, stem, short)
		}
	})
}
