package master

func (m *Master) wireSchedule() error { return nil }
