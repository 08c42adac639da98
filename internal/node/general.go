package node

func (n *Node) wireGeneral() {}
