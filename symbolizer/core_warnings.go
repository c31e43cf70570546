package symbolizer

import (
	"context"
	"fmt"
	"slices"
)

// Warnings says what makes the answers so far fewer or less certain than they could be: that the core is cut off,
// that one of the catalog's single binaries is of no use, or that a module was matched without a build ID.
func (c *Core) Warnings(ctx context.Context) (warnings []string, err error) {
	err = c.whileOpen(func() error {
		warnings, err = c.warnings(ctx)
		return err
	})
	return warnings, err
}

func (c *Core) warnings(ctx context.Context) (warnings []string, err error) {
	if err := c.file.CutOff(); err != nil {
		warnings = append(warnings, err.Error())
	}
	for _, module := range c.file.Modules {
		m := c.modules[module]
		if f := m.doubtfulFile(); f != nil {
			warnings = append(warnings,
				fmt.Sprintf("%s: the core has no build ID for it, so %s is taken for it by its layout", m.describe().Name(), f.path))
		}
	}
	for _, path := range c.catalog.singles {
		switch copies, err := c.symbolizer.Inspect(path); {
		case err != nil:
			return nil, err
		case len(copies) == 0:
			warnings = append(warnings, path+" is not a binary")
		case !c.uses(ctx, &copies[0]):
			warnings = append(warnings, path+" is not known to be a build that the process had loaded")
		}
	}
	return warnings, context.Cause(ctx)
}

// uses reports whether a file is taken for one of the modules.
func (c *Core) uses(ctx context.Context, file *Copy) bool {
	for _, m := range c.modules {
		if m.ID != "" && m.ID != file.ID {
			continue
		}
		files, _ := m.localFiles(ctx) // a module that is missing has none
		if slices.ContainsFunc(files, func(f *moduleFile) bool { return f.identity.Inode == file.File.Inode }) {
			return true
		}
	}
	return false
}
