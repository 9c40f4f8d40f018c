package openapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// document writes an outline out as OpenAPI v2 or v3.
type document struct {
	v2          bool
	definitions definitions
	used        definitions
	options     map[string][]parameter // by definition
	shared      object                 // v2's named parameters
}

type parameter struct{ name, in, kind, description string }

func render(o *outline, builtin definitions, minor int, v2 bool) ([]byte, error) {
	d := &document{v2: v2, definitions: maps.Clone(builtin), used: definitions{}, options: map[string][]parameter{}, shared: object{}}
	for _, kind := range o.custom {
		if err := d.definitions.addCustom(kind, v2); err != nil {
			return nil, fmt.Errorf("describing %s: %w", kind.GroupResource(), err)
		}
	}
	paths := map[string]object{}
	for _, operation := range o.operations {
		if paths[operation.Path] == nil {
			paths[operation.Path] = d.pathItem(operation)
		}
		described, err := d.operation(operation)
		if err != nil {
			return nil, fmt.Errorf("describing %s: %w", operation.ID, err)
		}
		paths[operation.Path][operation.Method] = described
	}
	info := object{"title": "Kubernetes", "version": "1." + strconv.Itoa(minor)}
	security := object{"BearerToken": object{"type": "apiKey", "name": "authorization", "in": "header", "description": "Bearer Token authentication"}}
	if !v2 {
		return json.Marshal(object{
			"openapi": "3.0.0", "info": info, "paths": paths, "components": object{"schemas": d.used, "securitySchemes": security},
		})
	}
	if err := d.downgradeUsed(); err != nil {
		return nil, err
	}
	return json.Marshal(object{
		"swagger": "2.0", "info": info, "paths": paths, "definitions": d.used, "parameters": d.shared,
		"securityDefinitions": security, "security": []object{{"BearerToken": []string{}}},
	})
}

func (d *document) downgradeUsed() error {
	for name, text := range d.used {
		var definition object
		err := json.Unmarshal(text, &definition)
		if err != nil {
			return err
		}
		downgrade(definition)
		if d.used[name], err = json.Marshal(definition); err != nil {
			return err
		}
	}
	return nil
}

func (d *document) pathItem(o operation) object {
	var parameters []object
	for _, p := range []parameter{
		{"name", "path", "string", "name of the " + o.Kind.Kind},
		{"namespace", "path", "string", "object name and auth scope, such as for teams and projects"},
		{"path", "path", "string", "path to the resource"},
	} {
		if strings.Contains(o.Path, "{"+p.name+"}") {
			parameters = append(parameters, d.parameter(p))
		}
	}
	if o.Action != "" && o.Action != "connect" {
		parameters = append(parameters, d.parameter(parameter{"pretty", "query", "string", "If 'true', then the output is pretty printed."}))
	}
	if parameters == nil {
		return object{}
	}
	return object{"parameters": parameters}
}

func (d *document) operation(o operation) (object, error) {
	parameters, err := d.queryParameters(o)
	if err != nil {
		return nil, err
	}
	responses := object{"401": object{"description": "Unauthorized"}}
	for _, code := range o.Codes {
		response := d.payload(o.Result, o.Offers)
		response["description"] = http.StatusText(code)
		responses[strconv.Itoa(code)] = response
	}
	described := object{"operationId": o.ID, "description": o.Description, "tags": []string{o.Tag}, "responses": responses}
	if o.Action != "" {
		described["x-kubernetes-action"], described[kindExtension] = o.Action, kindObject(o.Kind)
	}
	if d.v2 {
		described["consumes"], described["produces"], described["schemes"] = o.Consumes, o.Offers, []string{"https"}
	}
	if o.Body != "" {
		body := d.payload(o.Body, o.Consumes)
		if o.Method != "delete" {
			body["required"] = true
		}
		if d.v2 {
			body["name"], body["in"] = "body", "body"
			parameters = slices.Insert(parameters, 0, body)
		} else {
			described["requestBody"] = body
		}
	}
	if parameters != nil {
		described["parameters"] = parameters
	}
	return described, nil
}

// payload describes the body of a request or a response.
func (d *document) payload(definition string, mediaTypes []string) object {
	prefix := v3Prefix
	if d.v2 {
		prefix = v2Prefix
	}
	typed := object{"schema": object{"type": "string"}}
	if definition != "" {
		d.definitions.include(definition, d.used)
		typed["schema"] = object{"$ref": prefix + definition}
	}
	if d.v2 {
		return typed
	}
	content := object{}
	for _, mediaType := range mediaTypes {
		content[mediaType] = typed
	}
	return object{"content": content}
}

func (d *document) queryParameters(o operation) ([]object, error) {
	var described []object
	for _, definition := range o.Options {
		parameters, err := d.optionsOf(definition)
		if err != nil {
			return nil, err
		}
		for _, p := range parameters {
			switch {
			case slices.Contains(o.Omit, p.name):
			// Clients look for these two without following references.
			case !d.v2 || p.name == "dryRun" || p.name == "fieldValidation":
				described = append(described, d.parameter(p))
			default:
				key := p.name + "-" + definition[strings.LastIndex(definition, ".")+1:]
				d.shared[key] = d.parameter(p)
				described = append(described, object{"$ref": "#/parameters/" + key})
			}
		}
	}
	return described, nil
}

// optionsOf turns the plain fields of a type such as ListOptions into query parameters.
func (d *document) optionsOf(definition string) ([]parameter, error) {
	if known := d.options[definition]; known != nil {
		return known, nil
	}
	var options struct {
		Properties map[string]struct {
			Type, Description string
			Items             struct{ Type string }
		}
	}
	if err := json.Unmarshal(d.definitions[definition], &options); err != nil {
		return nil, fmt.Errorf("reading the options %q: %w", definition, err)
	}
	for _, name := range slices.Sorted(maps.Keys(options.Properties)) {
		if field := options.Properties[name]; field.Type != "" && name != "apiVersion" && name != "kind" {
			kind := cmp.Or(field.Items.Type, field.Type) // a list is given by repeating the parameter
			d.options[definition] = append(d.options[definition], parameter{name, "query", kind, field.Description})
		}
	}
	return d.options[definition], nil
}

func (d *document) parameter(p parameter) object {
	described := object{"name": p.name, "in": p.in, "description": p.description}
	if p.in == "path" {
		described["required"] = true
	}
	if typed := (object{"type": p.kind, "uniqueItems": true}); d.v2 {
		maps.Copy(described, typed)
	} else {
		described["schema"] = typed
	}
	return described
}
