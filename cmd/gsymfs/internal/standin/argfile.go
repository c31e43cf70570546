package standin

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// mostArgFiles ends a file that names itself. The number is libiberty's.
const mostArgFiles = 2000

// expandArgFiles replaces each @FILE by the words in that file, which may name others.
// As with both real tools, one that names no file stays, and is taken for an address.
func expandArgFiles(args []string) ([]string, error) {
	var expanded []string
	for files := 0; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		path, isFile := strings.CutPrefix(arg, "@")
		if !isFile {
			expanded = append(expanded, arg)
			continue
		}
		text, err := os.ReadFile(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			expanded = append(expanded, arg)
		case err != nil:
			return nil, err
		case files == mostArgFiles:
			return nil, fmt.Errorf("%w: %s leads to too many other files", ErrUsage, arg)
		default:
			files++
			args = slices.Concat(splitWords(string(text)), args)
		}
	}
	return expanded, nil
}

// splitWords splits a text at white space that is not in quotes. Unlike in a shell, a
// backslash escapes any byte even in single quotes, and there are no comments.
func splitWords(text string) []string {
	var (
		words           []string
		word            []byte
		quote           byte // that is open, or 0
		inWord, escaped bool
	)
	for _, c := range []byte(text) {
		switch {
		case escaped:
			word = append(word, c)
			escaped = false
		case c == '\\':
			escaped = true
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && strings.IndexByte(whiteSpace, c) >= 0:
			if inWord {
				words = append(words, string(word))
			}
			word = word[:0]
			inWord = false
			continue
		default:
			word = append(word, c)
		}
		inWord = true
	}
	if inWord {
		words = append(words, string(word))
	}
	return words
}

// whiteSpace is that of C's isspace.
const whiteSpace = " \t\n\v\f\r"
