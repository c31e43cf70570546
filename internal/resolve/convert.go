package resolve

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sync/semaphore"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/internal/access"
	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/module"
)

var converter = child.Task[job, verdict]{Name: "gsymfs: convert", Run: runJob}

func init() { converter.Serve() }

// A job describes a conversion. The child's files are one for the entry, and then the inputs that are open.
type job struct {
	Arch   string
	Access access.Policy
	Inputs []jobInput
}

type jobInput struct {
	Role  locate.Role
	Units []uint64
	// An input that is closed has a Path, at which the child must find this very file.
	Path     string
	Identity access.Identity
}

func (l *loader) newJob(in inputs) (j job, files []*os.File) {
	j = job{Arch: l.b.Description.Arch, Access: l.Access}
	for _, h := range in {
		next := jobInput{Role: h.Role, Units: h.Units}
		if h.Reopen != nil {
			next.Path, next.Identity = h.File.Name(), h.stamp.Identity
		} else {
			files = append(files, h.File)
		}
		j.Inputs = append(j.Inputs, next)
	}
	return j, files
}

func (j *job) inputs(files []*os.File) []locate.Input {
	in := make([]locate.Input, len(j.Inputs))
	for i, given := range j.Inputs {
		in[i] = locate.Input{Role: given.Role, Units: given.Units}
		if given.Path != "" {
			in[i].Reopen = func() (*os.File, error) { return given.reopen(&j.Access) }
		} else {
			in[i].File, files = files[0], files[1:]
		}
	}
	return in
}

// reopen opens a closed input, and fails if it has changed.
func (in *jobInput) reopen(policy *access.Policy) (*os.File, error) {
	f, info, err := policy.Open(in.Path)
	if locate.IsTransient(err) {
		return nil, err
	}
	if err == nil {
		if info.Identity == in.Identity {
			return f, nil
		}
		_ = f.Close() // read-only
	}
	return nil, fmt.Errorf("%s: %w", in.Path, locate.ErrChanged)
}

// A verdict says why a conversion failed, if it did.
type verdict struct {
	Failure   string
	Transient bool
}

func runJob(j job, files []*os.File) (verdict, error) {
	// When memory runs out, this process should be the one to go.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0)
	result, err := convert.Convert(context.Background(), j.inputs(files[1:]), convert.Options{Arch: j.Arch, Symbols: true})
	if err == nil {
		err = module.WriteEntry(files[0], result)
	}
	if err != nil {
		return verdict{err.Error(), locate.IsTransient(err)}, nil
	}
	return verdict{}, nil
}

// A budget is the memory that conversions share: half of what the machine or the cgroup has.
type budget struct {
	*semaphore.Weighted
	size int64
}

func newBudget() budget {
	limit, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
	if err != nil {
		limit = math.MaxInt64
	}
	size := int64(min(limit, math.MaxInt64) / 2)
	return budget{semaphore.NewWeighted(size), size}
}

// admit waits until a core and enough memory are free for converting the inputs.
func (r *Resolver) admit(in inputs) (leave func(), err error) {
	memory, needed := r.memory(), int64(32<<20)
	for _, h := range in {
		needed += 4 * h.stamp.Size // compressed DWARF takes about 3.5 times its size
	}
	needed = min(needed, memory.size)
	if err := memory.Acquire(r.ctx, needed); err != nil {
		return nil, err
	}
	if err := r.cores.Acquire(r.ctx, 1); err != nil {
		memory.Release(needed)
		return nil, err
	}
	return func() { r.cores.Release(1); memory.Release(needed) }, nil
}

func (l *loader) convert(in inputs) (*module.Module, error) {
	leave, err := l.admit(in)
	if err != nil {
		return nil, err
	}
	start := time.Now()
	data, err := module.Fill(func(entry *os.File) error {
		j, files := l.newJob(in)
		v, err := converter.Call(l.ctx, j, append([]*os.File{entry}, files...)...)
		switch changed := in.verify(); {
		case changed != nil:
			return changed
		case v.Transient:
			return fmt.Errorf("%s %w: %s", converter.Name, child.ErrLost, v.Failure)
		case v.Failure != "":
			return errors.New(v.Failure)
		}
		return err
	})
	leave()
	l.Stats.Conversions.Done(start)
	if err != nil {
		return nil, err
	}
	m, err := module.FromEntry(data)
	if err == nil {
		l.Log.Info("converted", "path", l.b.Path, "functions", m.Len(), "bytes", len(m.GSYM()), "time", time.Since(start).Round(time.Millisecond))
	}
	return m, err
}
