package main

func wideStages() []stage { return nil }
