package node

type systemParts struct{}

func (n *Node) wireSystem() {}
