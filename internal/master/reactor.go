package master

type reactorParts struct{}

func (m *Master) wireReactor() error { return nil }
