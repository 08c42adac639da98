package master

type orchestrateParts struct{}

func (m *Master) wireOrchestrate() error { return nil }
