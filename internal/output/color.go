package output

import (
	"fmt"
	"slices"
	"strings"

	"brine/internal/config"
	"brine/internal/value"
)

// Color is one of Salt's named colours.
type Color int

// The colours. Each light one is the bold form of the one before it.
const (
	Black Color = iota
	DarkGray
	Red
	LightRed
	Green
	LightGreen
	Yellow
	LightYellow
	Blue
	LightBlue
	Magenta
	LightMagenta
	Cyan
	LightCyan
	LightGray
	White
	DefaultColor
	Reset
)

// Palette holds each colour's escape sequence. The zero value draws none.
type Palette [Reset + 1]string

// Paint returns text in the given colour.
func (p *Palette) Paint(color Color, text string) string { return p[color] + text + p[Reset] }

// ANSI returns Salt's standard colours.
func ANSI() (p Palette) {
	for color := range DefaultColor {
		p[color] = fmt.Sprintf("\x1b[0;%s3%dm", strings.Repeat("1;", int(color%2)), color/2)
	}
	p[DefaultColor], p[Reset] = "\x1b[0;39m", "\x1b[0;0m"
	return p
}

func colorNamed(name string) (Color, bool) {
	i := slices.Index(strings.Fields(`BLACK DARK_GRAY RED LIGHT_RED GREEN LIGHT_GREEN YELLOW LIGHT_YELLOW BLUE
		LIGHT_BLUE MAGENTA LIGHT_MAGENTA CYAN LIGHT_CYAN LIGHT_GRAY WHITE DEFAULT_COLOR ENDC`), name)
	return Color(i), i >= 0
}

// paletteOf returns the standard colours along with the error if the theme cannot be read.
func paletteOf(cfg *config.CLI, terminal bool) (Palette, error) {
	wanted := terminal
	if cfg.Color != nil {
		wanted = value.Truth(cfg.Color)
	}
	if !cfg.ForceColor && (cfg.NoColor || !wanted) {
		return Palette{}, nil
	}
	palette := ANSI()
	if cfg.ColorTheme != "" {
		theme, err := config.ReadMapping(cfg.ColorTheme)
		if err != nil {
			return palette, fmt.Errorf("color_theme: %w", err)
		}
		for name, code := range theme.Named() {
			if color, ok := colorNamed(name); ok {
				palette[color] = "\x1b[" + value.Str(code) + "m"
			}
		}
	}
	if only, ok := colorNamed(value.Str(cfg.Color)); ok && !cfg.ForceColor {
		for color := range Reset {
			palette[color] = palette[only]
		}
	}
	return palette, nil
}

// Disarm keeps a minion's text from driving the terminal, unless strip_colors is off.
func (o *Options) Disarm(text string) string {
	if !o.StripColors {
		return text
	}
	return strings.ReplaceAll(text, "\x1b", "?")
}
