package gsym_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/gsymfs/gsymfs/gsym"
)

// exampleFile holds main, into which square is inlined.
func exampleFile() []byte {
	b := gsym.NewBuilder()
	app, header := b.File([]byte("/src/app.c")), b.File([]byte("/src/math.h"))
	err := b.Add(&gsym.Function{
		Range: gsym.Range{Start: 0x401080, End: 0x4010c0},
		Name:  b.String([]byte("main")),
		Rows:  []gsym.Row{{Address: 0x401080, File: app, Line: 10}, {Address: 0x4010a0, File: header, Line: 3}},
		Inlines: []gsym.Inline{{
			Name: b.String([]byte("square")), CallFile: app, CallLine: 12,
			Ranges: []gsym.Range{{Start: 0x4010a0, End: 0x4010c0}},
		}},
	})
	if err != nil {
		log.Fatal(err)
	}
	image, err := b.Finish(gsym.Header{})
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if _, err := image.WriteTo(&file); err != nil {
		log.Fatal(err)
	}
	return file.Bytes()
}

func Example() {
	r, err := gsym.NewReader(exampleFile()) // or gsym.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	location, err := r.Lookup(0x4010a0, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, frame := range location.Frames {
		fmt.Printf("%s %s:%d\n", r.String(frame.Name), r.Path(frame.File), frame.Line)
	}
	// Output:
	// square /src/math.h:3
	// main /src/app.c:12
}

func ExampleReader_Functions() {
	r, err := gsym.NewReader(exampleFile())
	if err != nil {
		log.Fatal(err)
	}
	for fn, err := range r.Functions() {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s at %#x: %d rows, %d inlined call\n", r.String(fn.Name), fn.Start, len(fn.Rows), len(fn.Inlines))
	}
	// Output: main at 0x401080: 2 rows, 1 inlined call
}

func ExampleBuilder_Finish() {
	b := gsym.NewBuilder()
	for name, r := range map[string]gsym.Range{"outer": {Start: 0x10, End: 0x40}, "inner": {Start: 0x20, End: 0x30}} {
		if err := b.Add(&gsym.Function{Range: r, Name: b.String([]byte(name))}); err != nil {
			log.Fatal(err)
		}
	}
	image, err := b.Finish(gsym.Header{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(image.Len(), "functions, since the inner one splits the outer")
	// Output: 3 functions, since the inner one splits the outer
}
