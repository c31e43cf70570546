package locate

func (f *finder) findDebugMap(*candidate) bool { return false }
