package node

type linkParts struct{}

func (n *Node) wireLink() {}
