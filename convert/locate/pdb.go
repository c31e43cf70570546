package locate

func (f *finder) findPDB(*candidate) bool { return false }
