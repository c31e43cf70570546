//go:build linux

package mmap

import (
	"bytes"
	"errors"
	"testing"
)

func TestGuardCatchesATruncatedFile(t *testing.T) {
	f, err := Scratch()
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	err = f.Truncate(1 << 20)
	region, mapErr := File(f)
	if err := errors.Join(err, mapErr, f.Truncate(0)); err != nil {
		t.Fatal(err)
	}
	defer region.Close()
	if err := Guard(func() error { t.Log(bytes.IndexByte(region.Bytes(), 1)); return nil }); !errors.Is(err, ErrFault) {
		t.Errorf("got %v", err)
	}
}
