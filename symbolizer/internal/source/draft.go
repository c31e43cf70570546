package source

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sort"
	"sync"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/gsym"
	"github.com/gsymfs/gsymfs/internal/fileid"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/symbolizer/internal/module"
	"github.com/gsymfs/gsymfs/symbolizer/internal/tracker"
)

// MinDraftSize is the size of inputs below which converting them takes little longer than a draft.
const MinDraftSize = 1 << 20

// A Draft converts single functions of a binary whose files are not even hashed yet.
// Each is exactly what the whole conversion will have; see [convert.Preview].
type Draft struct {
	Result // without an Entry

	loader  *Loader
	target  Target
	watch   *tracker.Watch
	found   *locate.Found
	inputs  inputs // those of found, with the stamps that isIntact compares
	ledger  *ledger
	preview *preview

	mu        sync.Mutex
	functions []draftFunction // by address
	cost      float64
}

// A draftFunction is a module that answers for one function.
type draftFunction struct {
	gsym.Range
	module *module.Module
}

// Draft returns a draft of a target, or nil where it is better to wait for [Loader.Load]: if the
// cache has had the target, if it is small, or if drafts of it have cost what converting does.
// It does not say what is wrong with a target, since Load will.
func (l *Loader) Draft(target Target, watch *tracker.Watch) *Draft {
	if _, wasLoaded := l.KnownSize(target); wasLoaded || !l.Files.IsOnDisk(target.Path) {
		return nil
	}
	binary, err := watch.Open(target.Path)
	if err != nil {
		return nil
	}
	d, err := l.newDraft(target, binary, watch)
	if err != nil {
		binary.Close()
	}
	return d
}

// newDraft takes over the binary, unless it fails.
func (l *Loader) newDraft(target Target, binary *os.File, watch *tracker.Watch) (*Draft, error) {
	if object.IsPacked(binary) { // even its headers are most of the work
		return nil, convert.ErrNeedsWhole
	}
	a := attempt{Loader: l, target: target, watch: watch}
	found, err := locate.Find(binary, a.locateOptions())
	if err != nil {
		return nil, err
	}
	in, err := stampInputs(l.Access, watch, found.Inputs)
	d := &Draft{Result: describe(found), loader: l, target: target, watch: watch, found: found, inputs: in}
	d.ledger = newLedger(l, watch.Identity(target.Path), found.Arch)
	if err != nil || !d.isWorthwhile() {
		found.Close()
		return nil, convert.ErrNeedsWhole
	}
	for _, file := range in {
		d.Changed = later(d.Changed, file.stamp.Identity)
	}
	found.Inputs = in.files() // so that Load does not reopen them through the watch
	d.preview = l.newPreview(in, found.Arch)
	return d, nil
}

// isWorthwhile reports whether the files suit a draft, and earlier drafts have cost less than converting does.
// If they suit, it charges the ledger for opening this one, whatever the ledger then says.
func (d *Draft) isWorthwhile() bool {
	if d.inputs.size() < MinDraftSize || d.wasHashed() || d.mayHaveBetterSource() {
		return false
	}
	spentBefore := d.ledger.spend(d.OpeningCost())
	return spentBefore < 1
}

// wasHashed reports whether the files are likely to be cached, under a path other than the target's.
func (d *Draft) wasHashed() bool {
	largest := slices.MaxFunc(d.inputs, func(a, b input) int { return cmp.Compare(a.stamp.Size, b.stamp.Size) })
	_, known := d.loader.digester.Known(d.loader.ctx, largest.stamp)
	return known
}

// mayHaveBetterSource reports whether the conversion may come from one of the [sources] but the files at hand.
func (d *Draft) mayHaveBetterSource() bool {
	if d.found.Detail < locate.PartialDWARF {
		beside, err := d.watch.Open(gsymPath(d.target))
		if err == nil {
			beside.Close()
		}
		if !errors.Is(err, fs.ErrNotExist) || d.hasGSYMElsewhere() {
			return true
		}
	}
	return d.loader.serverMayHaveMore(d.found)
}

func (d *Draft) hasGSYMElsewhere() bool {
	if d.found.ID == "" {
		return false
	}
	for path, err := range new(pairing).candidates(d.loader.Pairer, d.watch, gsymQuery(d.found)) {
		return path != "" || err != nil
	}
	return false
}

// OpeningCost returns the work that comes before the first answer, as a share of that of the whole conversion.
func (d *Draft) OpeningCost() float64 {
	switch {
	case d.found.Detail < locate.PartialDWARF: // the symbols are read, but not hashed, encoded or stored
		return 1.0 / 4
	case d.found.InPlace:
		return 1.0 / 16
	}
	return 1.0 / 2
}

// Close frees the draft's files and its child. From then on it converts nothing more.
func (d *Draft) Close() {
	d.preview.close()
	d.found.Close()
	_ = d.inputs[0].File.Close() // read-only
}

// Forget frees the functions that were converted.
func (d *Draft) Forget() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.functions = nil
}

// IsCurrent reports whether the target still leads to the files that the draft reads.
func (d *Draft) IsCurrent() bool { return d.watch.SameFiles() }

// isIntact reports whether those files hold what they did. To delete or replace
// a file moves its ctime, so of one that its path has left, that does not count.
func (d *Draft) isIntact() bool {
	return d.isUnchanged(func(in input) bool {
		return tracker.IdentityAt(d.loader.Access, in.File.Name()).Inode != in.stamp.Inode
	})
}

// SeemsUnwritten reports whether no more than their ctimes have moved, as by chmod or link, or else by cp -p.
func (d *Draft) SeemsUnwritten() bool { return d.isUnchanged(func(input) bool { return true }) }

// isUnchanged compares the identities of the open files. The others are checked whenever they are opened.
func (d *Draft) isUnchanged(ignoresCtime func(input) bool) bool {
	return !slices.ContainsFunc(d.inputs, func(in input) bool {
		if in.Reopen != nil {
			return false
		}
		now, err := fileid.Of(in.File)
		if now != in.stamp.Identity && ignoresCtime(in) {
			now.Changed = in.stamp.Changed
		}
		return err != nil || now != in.stamp.Identity
	})
}

// Load is [Loader.Load] for the very files that the draft reads, after the target has left them.
func (d *Draft) Load() (Result, error) {
	a := attempt{Loader: d.loader, target: d.target, watch: tracker.NewWatch(d.loader.Files), found: d.found}
	if !d.isIntact() {
		return Result{}, fileid.ErrChanged
	}
	result, err := a.convertFiles()
	if err == nil && !d.isIntact() {
		result.Entry.Release()
		return Result{}, fileid.ErrChanged
	}
	result.Changed = d.Changed
	return result, err
}

// Cost returns the work of converting its functions so far, as a share of that of the whole conversion.
func (d *Draft) Cost() float64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.cost
}

// Known returns the module that Convert has given for the function at an address, or nil.
func (d *Draft) Known(address uint64) *module.Module {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i, found := d.search(address); found {
		return d.functions[i].module
	}
	return nil
}

func (d *Draft) search(address uint64) (i int, found bool) {
	i = sort.Search(len(d.functions), func(i int) bool { return d.functions[i].End > address })
	return i, i < len(d.functions) && d.functions[i].Contains(address)
}

// Convert returns a module that answers for the function at an address, and needs no closing.
// The error is [gsym.ErrNotFound] for a miss. Any other means that only the whole conversion can tell.
func (d *Draft) Convert(address uint64) (*module.Module, error) {
	reply, err := d.preview.ask(address)
	d.charge(reply.Cost)
	switch {
	case err != nil:
		return nil, err
	case !d.isIntact():
		return nil, fileid.ErrChanged
	case reply.Missed:
		return nil, gsym.ErrNotFound
	}
	m, err := module.OpenGSYM(mmap.Loaded(mmap.OnHeap(reply.GSYM)), d.loader.Module)
	if err != nil {
		return nil, err
	}
	function, _, err := m.FunctionAt(address)
	if err != nil {
		return nil, err
	}
	d.add(draftFunction{function, m})
	return m, nil
}

func (d *Draft) add(function draftFunction) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i, found := d.search(function.Start); !found {
		d.functions = slices.Insert(d.functions, i, function)
	}
}

// charge notes what all questions have cost so far. Replies can overtake each other.
func (d *Draft) charge(cost float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if cost > d.cost {
		d.ledger.owe(cost - d.cost)
		d.cost = cost
	}
}
