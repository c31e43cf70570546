package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gsymfs/gsymfs/internal/testbin"
)

// TestREADME starts as a stranger does, in a clone, and runs the program that this builds.
func TestREADME(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Run("git clone -q file://" + testbin.Root() + " empty")
	w.runPage("README.md")
}

func TestRecipes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.setenv("HOME=" + w.Path) // perf, pprof and gdb write there
	w.needPerf()
	w.NeedSymbolizerWithGSYM()
	w.runPage("docs/recipes.md")
	// perf could have answered from the DWARF by itself.
	w.wantIn("gsymfs cache ls", "  svc3\n")
}

// runPage runs every block of commands on a page, in one shell that starts in an
// empty folder. Each command must succeed, and print what the page shows under it.
func (w *world) runPage(page string) {
	w.t.Helper()
	w.setenv("TMPDIR="+w.Path, "GSYMFS_DEBUG_DIR=")
	steps := stepsOf(string(w.Read(filepath.Join(testbin.Root(), page))))
	if len(steps) == 0 {
		w.t.Fatalf("%s has no commands", page)
	}
	shell := "mkdir -p empty && cd empty\nset +o pipefail\nexec 2>&1\ntrap 'gsymfs unmount syms 2>/dev/null || true' EXIT\n"
	for _, step := range steps {
		shell += step.command + "\nprintf '\\0'\n"
	}
	stdout, _, _ := w.Try(shell)
	outputs := strings.Split(stdout, "\x00")
	for i, step := range steps {
		if i == len(outputs)-1 {
			w.t.Fatalf("$ %s\nfailed:\n%.2000s", step.command, outputs[i])
		}
		if !step.matches(outputs[i]) {
			w.t.Errorf("$ %s\n%.2000s\nThe page shows:\n%s", step.command, outputs[i], step.shown)
		}
	}
}

// A step is a command on a page, or a whole block of them, and the output that is shown under it.
type step struct{ command, shown string }

var fencedBlock = regexp.MustCompile("(?s)```(\\w*)\n(.*?)\n```")

func stepsOf(markdown string) (steps []step) {
	for _, block := range fencedBlock.FindAllStringSubmatch(markdown, -1) {
		if block[1] != "console" {
			steps = append(steps, step{command: block[2]})
			continue
		}
		for text := range strings.SplitSeq(strings.TrimPrefix(block[2], "$ "), "\n$ ") {
			command, shown, _ := strings.Cut(text, "\n")
			steps = append(steps, step{command, shown})
		}
	}
	return steps
}

// matches reports whether output has each line that is shown, in order, with … for any text.
func (s step) matches(output string) bool {
	pattern := strings.NewReplacer("…", "[^\n]*", "\n", "$.*?^").Replace(regexp.QuoteMeta(s.shown))
	return regexp.MustCompile("(?ms)^" + pattern).MatchString(output)
}

var (
	markdownLink    = regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor     = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, page := range strings.Fields(w.Run(fmt.Sprintf("ls %s/{,docs/,integration/testdata/script/}*.md", testbin.Root()))) {
		prose := fencedBlock.ReplaceAllString(string(w.Read(page)), "")
		for _, link := range markdownLink.FindAllStringSubmatch(prose, -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			text, err := os.ReadFile(target)
			if err != nil || link[2] != "" && !slices.Contains(anchorsOf(string(text)), link[2]) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}

func anchorsOf(markdown string) (anchors []string) {
	for _, heading := range markdownHeading.FindAllStringSubmatch(markdown, -1) {
		words := notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, "#"+strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
