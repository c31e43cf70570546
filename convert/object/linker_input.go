package object

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/gsymfs/gsymfs/internal/mmap"
)

// A LinkerInput is a file that a debug map names: an object file, or a static archive of them.
// It is safe for concurrent use.
type LinkerInput struct {
	region  *mmap.Region
	members map[string][]member // an object file is the one member, and has no name
}

// OpenLinkerInput maps f, which may be closed afterwards. In a fat file, arch chooses the slice.
func OpenLinkerInput(f *os.File, arch string) (*LinkerInput, error) {
	region, err := mmap.File(f)
	if err != nil {
		return nil, err
	}
	in := &LinkerInput{region: region}
	if err := mmap.Guard(func() error { return in.readMembers(arch) }); err != nil {
		region.Close()
		return nil, err
	}
	return in, nil
}

func (in *LinkerInput) readMembers(arch string) (err error) {
	data := in.region.Bytes()
	if isFat(data) {
		data, _, err = chooseSlice(data, arch)
		if err != nil {
			return err
		}
	}
	if !bytes.HasPrefix(data, []byte(archiveMagic)) {
		in.members = map[string][]member{"": {{data: data}}}
		return nil
	}
	in.members, err = readArchive(data)
	if err != nil {
		return fmt.Errorf("the archive is damaged: %w", err)
	}
	return nil
}

// Close unmaps the file. Close its objects first.
func (in *LinkerInput) Close() { in.region.Close() }

// A LinkedObject is an object file whose code is known to be in a binary.
type LinkedObject struct {
	*File
	Addresses []uint64 // in the object, of each function of its MapEntry
}

// ErrOtherTime means that an object is older or newer than the one that was linked.
var ErrOtherTime = errors.New("it does not match: its time stamp is not that of the file that was linked")

// Object returns the object of an entry in a binary's debug map, if that has DWARF and the very code that the binary
// has. It checks a member's time stamp, but not the file's own. It reads mapped files, which may fault.
func (in *LinkerInput) Object(binary *File, entry *MapEntry) (object *LinkedObject, err error) {
	err = errors.New("it does not match: there is no such object in it")
	for _, m := range in.members[entry.Member] {
		object, err = m.linkedInto(binary, entry)
		if err == nil || errors.Is(err, mmap.ErrFault) {
			break
		}
	}
	return object, err
}

func (m member) linkedInto(binary *File, entry *MapEntry) (*LinkedObject, error) {
	if m.time != 0 && entry.Time != 0 && m.time != entry.Time {
		return nil, ErrOtherTime
	}
	file, err := Parse(m.data, "")
	if err != nil {
		return nil, err
	}
	object, isMachO := file.container.(*machoFile)
	if !isMachO || !file.Relocatable || !file.HasDWARF() {
		return nil, errors.New("it is not a Mach-O object file with DWARF")
	}
	addresses, err := object.findFunctions(binary, entry.Functions)
	if err != nil {
		return nil, fmt.Errorf("it does not match: %w", err)
	}
	return &LinkedObject{file, addresses}, nil
}
