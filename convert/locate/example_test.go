package locate_test

import (
	"fmt"
	"log"

	"github.com/gsymfs/gsymfs/convert/locate"
)

func ExampleFind() {
	binary, err := locate.Open("/bin/sh")
	if err != nil {
		log.Panic(err)
	}
	defer binary.Close()
	found, err := locate.Find(binary, locate.Options{})
	if err != nil {
		log.Panic(err)
	}
	defer found.Close()

	if found.Detail == locate.WholeDWARF {
		fmt.Println("the DWARF is in", found.DebugFile().Name())
	}
	for _, path := range found.Missing {
		fmt.Println("nothing is at", path)
	}
}
