package review

// secretLink returns the item's path if it changes where a confidential name leads.
func (g guards) secretLink(it *item) string {
	staysFolder := it.Host.IsDir() && it.Staged.IsDir()
	uncovers := !staysFolder && len(g.links.HiddenBy(it.abs)) > 0
	redirects := it.Staged.IsLink() && g.links.RedirectsSecret(it.abs)
	if uncovers || redirects {
		return it.abs
	}
	return ""
}
