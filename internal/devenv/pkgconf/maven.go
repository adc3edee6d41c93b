package pkgconf

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"
)

// mavenKept lists the elements of settings.xml that the sandbox gets, each with
// all that is below it. Properties are not among them: people keep keys there.
var mavenKept = []string{
	"mirrors", "activeProfiles", "pluginGroups",
	"profiles/profile/id", "profiles/profile/activation",
	"profiles/profile/repositories", "profiles/profile/pluginRepositories",
}

type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (e element) child(name string) element {
	for _, child := range e.Children {
		if child.XMLName.Local == name {
			child.Text = strings.TrimSpace(child.Text)
			return child
		}
	}
	return element{}
}

func (r *reader) maven() {
	path := r.home(".m2/settings.xml")
	content := r.text(path)
	if strings.TrimSpace(content) == "" {
		return
	}
	var settings element
	decoder := xml.NewDecoder(strings.NewReader(content))
	decoder.CharsetReader = func(_ string, utf8 io.Reader) (io.Reader, error) { return utf8, nil }
	if err := decoder.Decode(&settings); err != nil {
		r.problem(path, err)
		return
	}
	for _, mirror := range settings.child("mirrors").Children {
		of := strings.Split(strings.ReplaceAll(mirror.child("mirrorOf").Text, " ", ""), ",")
		covers := slices.Contains(of, "central") || slices.Contains(of, "*") || slices.Contains(of, "external:*")
		r.Replaced[Maven] = r.Replaced[Maven] || covers && !slices.Contains(of, "!central")
	}
	kept := element{XMLName: xml.Name{Local: "settings"}, Children: r.mavenChildren(settings, "", false)}
	if servers := r.mavenServers(settings); len(servers.Children) > 0 {
		kept.Children = append(kept.Children, servers)
	}
	if len(kept.Children) > 0 {
		out, _ := xml.MarshalIndent(kept, "", "  ")
		r.write(path, string(out)+"\n")
		// Java takes the home from passwd, which may name another. mvn splits
		// this variable at spaces.
		if home := r.env["HOME"]; !strings.ContainsAny(home, " \t") {
			r.set("MAVEN_OPTS", "-Duser.home="+home)
		}
	}
}

// mavenChildren returns what is kept of the children of the element at prefix.
func (r *reader) mavenChildren(parent element, prefix string, keepAll bool) (kept []element) {
	for _, child := range parent.Children {
		name := child.XMLName.Local
		keep := keepAll || slices.Contains(mavenKept, prefix+name)
		copied := element{XMLName: xml.Name{Local: name}, Children: r.mavenChildren(child, prefix+name+"/", keep)}
		if keep {
			if copied.Text = strings.TrimSpace(child.Text); name == "url" {
				copied.Text = r.registry(r.expandHost(copied.Text, "env."))
			}
		}
		if keep || len(copied.Children) > 0 {
			kept = append(kept, copied)
		}
	}
	return kept
}

// mavenServers returns the logins whose password is a variable that the sandbox
// gets.
func (r *reader) mavenServers(settings element) element {
	servers := element{XMLName: xml.Name{Local: "servers"}}
	for _, server := range settings.child("servers").Children {
		if !r.isPassedReference(server.child("password").Text, "env.") {
			continue
		}
		login := element{XMLName: xml.Name{Local: "server"}}
		for _, name := range []string{"id", "username", "password"} {
			login.Children = append(login.Children, element{XMLName: xml.Name{Local: name}, Text: server.child(name).Text})
		}
		servers.Children = append(servers.Children, login)
	}
	return servers
}
