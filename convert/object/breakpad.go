package object

func isBreakpad([]byte) bool { return false }

func (f *File) readBreakpad() error { return notBinary(f.data) }
