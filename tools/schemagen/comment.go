package main

import (
	"go/ast"
	"strings"
)

// comment is the lines of a doc comment. Those that begin with + are markers.
type comment []string

func commentOf(group *ast.CommentGroup) comment {
	if group == nil {
		return nil
	}
	return strings.Split(strings.TrimRight(group.Text(), "\n"), "\n")
}

// values lists the values of a marker. One with no value gives "".
func (c comment) values(marker string) []string {
	var values []string
	for _, line := range c {
		if name, value, _ := strings.Cut(strings.TrimSpace(line), "="); name == "+"+marker {
			values = append(values, value)
		}
	}
	return values
}

func (c comment) has(marker string) bool { return len(c.values(marker)) > 0 }

func (c comment) value(marker string) string { return strings.Join(c.values(marker), ",") }

// description reflows the text for users: markers and notes to developers go, and indented lines keep their breaks.
func (c comment) description() string {
	var text string
	for _, line := range c {
		if strings.HasPrefix(line, "---") {
			break
		}
		line = strings.TrimRight(line, " ")
		switch bare := strings.TrimLeft(line, " "); {
		case line == "":
			text = dropLast(text) + "\n\n"
		case strings.HasPrefix(bare, "TODO") || strings.HasPrefix(bare, "+"):
		case line[0] == ' ' || line[0] == '\t':
			text = dropLast(text) + "\n" + line + "\n"
		default:
			text += line + " "
		}
	}
	return strings.TrimSpace(text)
}

// dropLast removes the separator that ends the text so far.
func dropLast(text string) string { return text[:max(len(text)-1, 0)] }
