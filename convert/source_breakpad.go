package convert

import "context"

func fromBreakpad(context.Context, *conversion, *collected) error { return nil }
