package object

func isPDB([]byte) bool { return false }

func (f *File) readPDB() error { return notBinary(f.data) }
