package convert

import "context"

func fromPDB(context.Context, *conversion, *collected) error { return nil }
