package verify

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"slices"
	"sort"
	"strings"
)

// A namer gives functions their linkage names, or else their qualified names.
type namer struct {
	data    *dwarf.Data
	parents map[dwarf.Offset]dwarf.Offset
	units   []unitLanguage
	known   map[dwarf.Offset]string
	err     error
}

type unitLanguage struct {
	offset   dwarf.Offset
	language int64
}

const mostLinks = 64

// follow returns the names along a DIE's links, and the last DIE.
func (n *namer) follow(at dwarf.Offset) (linkage, name string, last dwarf.Offset) {
	const mipsLinkageName = 0x2007
	r := n.data.Reader()
	for range mostLinks {
		r.Seek(at)
		e, err := r.Next()
		if e == nil {
			n.err = cmp.Or(n.err, err, errors.New("a reference leads nowhere"))
			break
		}
		text := func(a dwarf.Attr) string { s, _ := e.Val(a).(string); return s }
		linkage = cmp.Or(linkage, text(dwarf.AttrLinkageName), text(mipsLinkageName))
		name = cmp.Or(name, text(dwarf.AttrName))
		if e.Val(dwarf.AttrSignature) != nil && name == "" {
			n.err = cmp.Or(n.err, errors.New("a name is in a type unit"))
		}
		next, ok := cmp.Or(e.Val(dwarf.AttrAbstractOrigin), e.Val(dwarf.AttrSpecification)).(dwarf.Offset)
		if !ok {
			break
		}
		at = next
	}
	return linkage, name, at
}

func (n *namer) of(offset dwarf.Offset, language int64) string {
	if name, ok := n.known[offset]; ok {
		return name
	}
	linkage, name, at := n.follow(offset)
	if i := sort.Search(len(n.units), func(i int) bool { return n.units[i].offset > at }); i > 0 {
		language = cmp.Or(n.units[i-1].language, language)
	}
	cPlusPlus := slices.Contains([]int64{0x02, 0x04, 0x11, 0x19, 0x1a, 0x21, 0x2a, 0x2b, 0x3a}, language)
	if linkage == "" && name != "" && cPlusPlus && !strings.HasPrefix(name, "_Z") {
		for depth := 0; n.parents[at] != 0 && depth < mostLinks; depth++ {
			var scope string
			_, scope, at = n.follow(n.parents[at])
			if strings.HasPrefix(scope, "<") && strings.HasSuffix(scope, ">") {
				scope = "{" + scope[1:len(scope)-1] + "}"
			}
			if scope != "" {
				name = scope + "::" + name
			}
		}
	}
	const mostKnown = 1 << 16
	if len(n.known) == mostKnown {
		clear(n.known)
	}
	n.known[offset] = strings.ToValidUTF8(cmp.Or(linkage, name), "\ufffd")
	return n.known[offset]
}
