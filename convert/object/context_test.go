package object_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/gsymfs/gsymfs/convert/object"
	"github.com/gsymfs/gsymfs/internal/testbin"
)

func TestEndOfTheContextStopsDecompression(t *testing.T) {
	d := testbin.WithSources(t)
	d.Run("gcc -g -gz -c app.c -o app.ko; xz -k app.ko")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	open := func(name string) (*object.File, error) {
		f, err := os.Open(d.Join(name))
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		return object.OpenContext(ctx, f, "")
	}

	if _, err := open("app.ko.xz"); !errors.Is(err, context.Canceled) {
		t.Errorf("a compressed module gave %v", err)
	}
	file, err := open("app.ko")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.Section(".debug_info").Bytes(); !errors.Is(err, context.Canceled) {
		t.Errorf("a compressed section gave %v", err)
	}
}
