package convert_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/gsymfs/gsymfs/convert"
	"github.com/gsymfs/gsymfs/convert/locate"
	"github.com/gsymfs/gsymfs/gsym"
)

// This program converts itself, and looks for a function in the result.
func ExampleFile() {
	path, err := os.Executable()
	if err != nil {
		log.Panic(err)
	}
	result, err := convert.File(context.Background(), path, convert.Options{})
	if err != nil {
		log.Panic(err)
	}
	var file bytes.Buffer
	if _, err := result.Image.WriteTo(&file); err != nil {
		log.Panic(err)
	}

	r, err := gsym.NewReader(file.Bytes())
	if err != nil {
		log.Panic(err)
	}
	for fn, err := range r.Functions() {
		if err != nil {
			log.Panic(err)
		}
		if name := r.String(fn.Name); name == "main.main" {
			fmt.Println("found", name)
		}
	}
	// Output: found main.main
}

// Finding the inputs first lets a caller choose where to look, and see what was found.
func ExampleConvert() {
	path, err := os.Executable()
	if err != nil {
		log.Panic(err)
	}
	binary, err := locate.Open(path)
	if err != nil {
		log.Panic(err)
	}
	defer binary.Close()
	found, err := locate.Find(binary, locate.Options{Roots: []string{"/srv/debug", locate.DefaultRoot}})
	if err != nil {
		log.Panic(err)
	}
	defer found.Close()

	result, err := convert.Convert(context.Background(), found.Inputs, convert.Options{Arch: found.Arch, Jobs: 2})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("inputs:", len(found.Inputs))
	fmt.Println("has functions:", result.Image.Len() > 0)
	// Output:
	// inputs: 1
	// has functions: true
}
