package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A source is the package that madgen works on, less what it wrote there before.
type source struct {
	inWire    bool
	files     *token.FileSet
	pkg       *types.Package
	problems  []types.Error     // of type checking; a package need not compile before its code is generated
	imports   map[string]string // paths, by the name that generated code knows them by
	variables map[string]string // wire's, by their name in lower case
	marked    []markedType
}

type markedType struct {
	name      string
	directive *ast.Comment
}

const directivePrefix = "//wire:"

func readSource(dir string, inWire bool) (*source, error) {
	s := &source{
		inWire: inWire, files: token.NewFileSet(), variables: map[string]string{},
		imports: map[string]string{"binary": "encoding/binary", "cmp": "cmp", "fmt": "fmt", "mad": madPath, "wire": wirePath},
	}
	listed, err := build.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	var files []*ast.File
	for _, name := range slices.Concat(listed.GoFiles, listed.CgoFiles) {
		path := filepath.Join(dir, name)
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if isOurs(text) {
			continue
		}
		file, err := parser.ParseFile(s.files, path, text, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		if err := s.findMarked(file); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	compiled, err := compiledImports(dir, listed.Imports, s.files)
	if err != nil {
		return nil, err
	}
	config := types.Config{
		Importer: compiled, IgnoreFuncBodies: true, FakeImportC: true,
		Error: func(err error) {
			if problem, ok := errors.AsType[types.Error](err); ok {
				s.problems = append(s.problems, problem)
			}
		},
	}
	s.pkg, _ = config.Check(listed.Name, s.files, files, nil) // the error is the first of the problems
	if inWire {
		for _, name := range s.pkg.Scope().Names() {
			s.variables[strings.ToLower(name)] = name
		}
	}
	return s, nil
}

// findMarked notes the file's marked types, and refuses a directive that marks none.
func (s *source) findMarked(file *ast.File) error {
	documented := map[*ast.CommentGroup]string{}
	for _, decl := range file.Decls {
		if decl, ok := decl.(*ast.GenDecl); ok && decl.Tok == token.TYPE {
			for _, spec := range decl.Specs {
				spec := spec.(*ast.TypeSpec)
				documented[spec.Doc] = spec.Name.Name
				if len(decl.Specs) == 1 {
					documented[decl.Doc] = spec.Name.Name
				}
			}
		}
	}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			if !strings.HasPrefix(comment.Text, directivePrefix) {
				continue
			}
			name, ok := documented[group]
			if !ok {
				return s.errorAt(comment.Pos(), "the directive must be directly above a struct type, which has only one")
			}
			delete(documented, group)
			s.marked = append(s.marked, markedType{name, comment})
		}
	}
	return nil
}

func (s *source) errorAt(pos token.Pos, format string, args ...any) error {
	return fmt.Errorf("%v: %w", s.files.Position(pos), fmt.Errorf(format, args...))
}

// problemAt returns the type error on the line of pos, or else the first, which a failed import would be.
func (s *source) problemAt(pos token.Pos) string {
	at := s.files.Position(pos)
	for _, problem := range s.problems {
		if p := s.files.Position(problem.Pos); p.Filename == at.Filename && p.Line == at.Line {
			return problem.Msg
		}
	}
	return s.problems[0].Error()
}

// spell returns a type as generated code writes it.
func (s *source) spell(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == s.pkg {
			return ""
		}
		name := p.Name()
		for s.imports[name] != "" && s.imports[name] != p.Path() {
			name += "_"
		}
		s.imports[name] = p.Path()
		return name
	})
}

// compiledImports has the go command compile the imported packages, and reads their types from its cache.
func compiledImports(dir string, paths []string, files *token.FileSet) (types.Importer, error) {
	archives := map[string]string{}
	if len(paths) > 0 {
		listing, err := goList(dir, "{{.ImportPath}} {{.Export}}", append([]string{"-export", "--"}, paths...)...)
		if err != nil {
			return nil, err
		}
		for line := range strings.SplitSeq(listing, "\n") {
			path, archive, _ := strings.Cut(line, " ")
			archives[path] = archive
		}
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		if archives[path] == "" {
			return nil, fmt.Errorf("go build %s fails", path)
		}
		return os.Open(archives[path])
	}), nil
}

func goList(dir, format string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", append([]string{"list", "-e", "-f", format}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go list: %w\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
