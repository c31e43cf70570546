package locate

func (f *finder) findBreakpad(*candidate) bool { return false }
