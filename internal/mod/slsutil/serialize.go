package slsutil

import (
	"context"

	"brine/internal/fn"
	"brine/internal/serialize"
	"brine/internal/value"
)

type serializeArgs struct {
	Format  string      `salt:"serializer,required"`
	Data    any         `salt:"obj,required"`
	Options *value.Dict `salt:",kwargs"`
}

func serializeData(_ context.Context, _ fn.Call, a serializeArgs) (any, error) {
	text, err := serialize.Dump(a.Format, a.Data, a.Options)
	if a.Format == "msgpack" {
		return value.Bytes(text), err
	}
	return text, err
}

type deserializeArgs struct {
	Format string `salt:"serializer,required"`
	Text   string `salt:"stream_or_string,required"`
}

func deserializeText(_ context.Context, _ fn.Call, a deserializeArgs) (any, error) {
	return serialize.Load(a.Format, a.Text)
}
