package resolve

import (
	"errors"
	"fmt"
	"math"
	"os"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sync/semaphore"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/internal/child"
	"github.com/gsymfs/gsymfs/internal/mmap"
	"github.com/gsymfs/gsymfs/internal/module"
)

var converter = child.Task[job, verdict]{Name: "gsymfs: convert", Run: runJob}

func init() { converter.Serve() }

// A job describes the child's files: one for the entry, and then the inputs.
type job struct {
	Arch  string
	Roles []convert.Role
	Units [][]uint64
}

// A verdict says why a conversion failed, if it did.
type verdict struct {
	Failure   string
	Transient bool
}

func runJob(j job, files []*os.File) (verdict, error) {
	// When memory runs out, this process should be the one to go.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("500"), 0)
	in := make([]convert.Input, len(j.Roles))
	for i := range in {
		in[i] = convert.Input{File: files[1+i], Role: j.Roles[i], Units: j.Units[i]}
	}
	result, err := convert.Convert(in, convert.Options{Arch: j.Arch, Symbols: true})
	if err == nil {
		err = module.WriteEntry(files[0], result)
	}
	if err != nil {
		return verdict{err.Error(), isTransient(err)}, nil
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
	data, err := mmap.Fill(func(entry *os.File) error {
		j, files := job{Arch: l.b.Description.Arch}, []*os.File{entry}
		for _, h := range in {
			j.Roles, j.Units, files = append(j.Roles, h.Role), append(j.Units, h.Units), append(files, h.File)
		}
		v, err := converter.Call(l.ctx, j, files...)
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
