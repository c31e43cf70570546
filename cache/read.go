package cache

import (
	"errors"
	"os"

	"github.com/dgraph-io/badger/v4"
)

// A query asks a child for one of three things.
type query struct {
	Dir   directory
	Entry *Key     // an entry, to be unpacked into the child's one file
	All   bool     // a description of every entry
	Notes []string // the notes with these names
}

// A result holds what a query found.
type result struct {
	Entries []Entry
	Notes   map[string][]byte
}

func runQuery(q query, files []*os.File) (result, error) {
	var found result
	err := q.Dir.view(func(txn *badger.Txn) (err error) {
		switch {
		case q.Entry != nil:
			found.Entries, err = readEntry(txn, *q.Entry, files[0])
		case q.All:
			found.Entries = listEntries(txn)
		default:
			found.Notes = readNotes(txn, q.Notes)
		}
		return err
	})
	return found, err
}

// readEntry unpacks an entry into a file and describes it, or returns nothing for a miss.
func readEntry(txn *badger.Txn, key Key, into *os.File) ([]Entry, error) {
	r, ok := getRecord(txn, key)
	if !ok {
		return nil, nil
	}
	err := r.unpack(txn, into)
	switch {
	case errors.Is(err, errDamagedEntry):
		return nil, nil // the next put replaces it
	case err != nil:
		return nil, err
	}
	return []Entry{r.Entry}, nil
}

func listEntries(txn *badger.Txn) []Entry {
	records, _ := allRecords(txn)
	entries := make([]Entry, len(records))
	for i, r := range records {
		entries[i] = r.Entry
	}
	return entries
}

func readNotes(txn *badger.Txn, names []string) map[string][]byte {
	notes := map[string][]byte{}
	for _, name := range names {
		if value, ok := getChecked(txn, noteKey(name)); ok {
			notes[name] = value
		}
	}
	return notes
}
