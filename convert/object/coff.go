package object

func isCOFF([]byte) bool { return false }

func (f *File) readCOFF() error { return notBinary(f.data) }
