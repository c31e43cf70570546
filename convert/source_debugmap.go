package convert

import "context"

func fromDebugMap(context.Context, *conversion, *collected) error { return nil }
