// Package event has the type for what happens in a sandbox, and the causes that arise
// outside the core. Package explain puts them into words.
package event

import (
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/spec"
)

// An Event is something that happened in a sandbox.
type Event struct {
	Kind Kind
	// Target is what was blocked, or the guarantee that has a new gap.
	Target string
	spec.Reason
	Fix spec.Fix
	// Routine says that programs commonly try this and carry on without it.
	Routine bool
}

// A Kind is a note for the user, a new gap, or a kind of denial.
type Kind string

// The kinds of Event.
const (
	Noted, Weakened                        Kind = "note", "gap"
	DeniedRead, DeniedWrite, DeniedProtect Kind = "read", "write", "protect"
	DeniedConnect, DeniedSyscall, HitLimit Kind = "connect", "syscall", "limit"
	// Reached is a connection that was made.
	Reached Kind = "reached"
	// DeniedSecret has a secret's name as its Target.
	DeniedSecret Kind = "secret"
)

// Note returns the Event that tells the user something.
func Note(cause spec.Cause, subject, other string) Event {
	return Event{Kind: Noted, Reason: spec.Reason{Cause: cause, Subject: subject, Other: other}}
}

// NotesOn returns a few notes that each list some of the paths, with a NUL between them.
func NotesOn(cause spec.Cause, subject string, paths []string) (notes []Event) {
	const mostInOne, most = 10, 50
	for some := range slices.Chunk(paths[:min(len(paths), most)], mostInOne) {
		notes = append(notes, Note(cause, subject, strings.Join(some, "\x00")))
	}
	if len(paths) > most {
		notes = append(notes, Note(TooManyToList, "", ""))
	}
	return notes
}

// Gap returns the Event that weakens a guarantee.
func Gap(guarantee string, cause spec.Cause, subject string) Event {
	return Event{Kind: Weakened, Target: guarantee, Reason: spec.Reason{Cause: cause, Subject: subject}}
}

// Refuse returns the error for a sandbox that is not made, or a command that does not start.
func Refuse(cause spec.Cause, subject string, err error) *spec.Refusal {
	return &spec.Refusal{Reason: spec.Reason{Cause: cause, Subject: subject}, Err: err}
}

// GuaranteeNames lists jail's promises, in the order of the manual.
var GuaranteeNames = []string{"read", "write", "protect", "env", "network", "sockets", "processes", "syscalls", "limits"}

// Why a part of a toolchain is hidden.
const OtherProject, NotTheTools spec.Cause = "other-project", "not-the-tools"

// Why a host can be reached, or cannot.
const (
	HostNetwork, HostPort, OwnLoopback spec.Cause = "host-network", "host-port", "own-loopback"
	Listed, NotListed, PortNotListed   spec.Cause = "listed", "not-listed", "port-not-listed"
	MustBePublic, MustBeRemote         spec.Cause = "must-be-public", "must-be-remote"
	WildcardToPrivate, NameToLocal     spec.Cause = "wildcard-to-private", "name-to-local"
	BadDestination                     spec.Cause = "bad-destination"
	DenyListed, ResolvesToDenied       spec.Cause = "deny-listed", "resolves-to-denied"
	AddressUnknown, CannotDeny         spec.Cause = "address-unknown", "cannot-deny"
	NotReached, TooManyNames           spec.Cause = "not-reached", "too-many-names"
)

// Why a command gets a variable or a setting of the user's, or does not.
const (
	PolicyPasses, PolicySets, SetByJail       spec.Cause = "policy-passes", "policy-sets", "set-by-jail"
	KnownHarmless, SteersTests, PlainValue    spec.Cause = "known-harmless", "steers-tests", "plain-value"
	SecretName, SecretValue, UnknownValue     spec.Cause = "secret-name", "secret-value", "unknown-value"
	OnlyOutside, NamesUnshown, SetupLeftOut   spec.Cause = "only-outside", "names-unshown", "setup-left-out"
	NotSet, VariableLeftOut, VariableWithheld spec.Cause = "not-set", "variable-left-out", "variable-withheld"
	SharedFolder                              spec.Cause = "shared-folder"
	SettingLeftOut, GuardLeftOut              spec.Cause = "setting-left-out", "guard-left-out"
	HookNotShown, CommitUnsigned              spec.Cause = "hook-not-shown", "commit-unsigned"
)

// The gaps that only the limits, or a run, can show.
const (
	LimitSampled, LimitLiftable, CgroupRefused   spec.Cause = "limit-sampled", "limit-liftable", "cgroup-refused"
	TmpSizeNeedsMounts, TimeoutOfGroup           spec.Cause = "tmp-size-needs-mounts", "timeout-of-group"
	TooManyEntries                               spec.Cause = "too-many-entries"
	InputWritable, BrieflyUncovered, NotSearched spec.Cause = "input-writable", "briefly-uncovered", "not-searched"
	AppearedUncovered, CameWithClone             spec.Cause = "appeared-uncovered", "came-with-clone"
	ChangedInClone                               spec.Cause = "changed-in-clone"
	NotYetProtected, GoneAgain                   spec.Cause = "not-yet-protected", "gone-again"
	SearchBound, IndexUnreadable, NotMovedOut    spec.Cause = "search-bound", "index-unreadable", "not-moved-out"
)

// What happened in a sandbox, or is worth knowing before.
const (
	BestEffort, ProxyPassword, PortNotMoved          spec.Cause = "best-effort", "proxy-password", "port-not-moved"
	BestEffortPartial, TooManyToList                 spec.Cause = "best-effort-partial", "too-many-to-list"
	AfterFileTool                                    spec.Cause = "after-file-tool"
	StrayGitDir, SettingsIgnored, LeftByKilledRun    spec.Cause = "stray-git-dir", "settings-ignored", "left-by-killed-run"
	MovedOut, Trimmed, Stuck                         spec.Cause = "moved-out", "trimmed", "stuck"
	KeptOut, Dropped, GitConfigUnsaved               spec.Cause = "kept-out", "dropped", "git-config-unsaved"
	NotDeleted, MoreKeptOut, MoreSwitched            spec.Cause = "not-deleted", "more-kept-out", "more-switched"
	SwitchedAway, HomeSettingChanged, CopiedEmpty    spec.Cause = "switched-away", "home-setting-changed", "copied-empty"
	SharedLinkMovedOut                               spec.Cause = "shared-link-moved-out"
	GlobalSettingsHeld, HomeSettingAdded             spec.Cause = "global-settings-held", "home-setting-added"
	ReplacedByApply                                  spec.Cause = "replaced-by-apply"
	AlternateDetour                                  spec.Cause = "alternate-detour"
	AlternatesTrimmed, PushChanged                   spec.Cause = "alternates-trimmed", "push-changed"
	RemoteRemoved, MoreAddresses, ConfigUnreadable   spec.Cause = "remote-removed", "more-addresses", "config-unreadable"
	NotStaged, StagedEmpty, WrittenToReplaced        spec.Cause = "not-staged", "staged-empty", "written-to-replaced"
	AlternateNotShown, WorktreeRemoved               spec.Cause = "alternate-not-shown", "worktree-removed"
	SettingsHeld, NewAddress, GitStopped             spec.Cause = "settings-held", "new-address", "git-stopped"
	WorktreeUnseen                                   spec.Cause = "worktree-unseen"
	NowHidden, NamesListed                           spec.Cause = "now-hidden", "names-listed"
	Switched, SwitchedAndSaved, SteeringTrimmed      spec.Cause = "switched", "switched-and-saved", "steering-trimmed"
	InstructionsChanged, MoreInstructionsChanged     spec.Cause = "instructions-changed", "more-instructions-changed"
	TokenLeftOut, TrackedButHidden                   spec.Cause = "token-left-out", "tracked-but-hidden"
	HeldFromVanishing, VanishedUnheld, MoreHeld      spec.Cause = "held-from-vanishing", "vanished-unheld", "more-held"
	HeldUnseen, ReplacedByRestore, InPlaceOfYours    spec.Cause = "held-unseen", "replaced-by-restore", "in-place-of-yours"
	HomeNotSearched, RedactedAndTracked, OnlyInIndex spec.Cause = "home-not-searched", "redacted-and-tracked", "only-in-index"
	WorkspaceIsSettings, WorkspaceIsCredentials      spec.Cause = "workspace-is-settings", "workspace-is-credentials"
	BecameRepository, Untold                         spec.Cause = "became-repository", "untold"
	HeldAndTracked, NoLongerTracked                  spec.Cause = "held-and-tracked", "no-longer-tracked"
	NotRecorded, RecordDamaged                       spec.Cause = "not-recorded", "record-damaged"
	RecordUnread, PackageUnswept                     spec.Cause = "record-unread", "package-unswept"
	HardLinked, RepoAroundCovered                    spec.Cause = "hard-linked", "repo-around-covered"
	TokenUnprotected                                 spec.Cause = "token-unprotected"
	TakenForCommands                                 spec.Cause = "taken-for-commands"
	CoveredAgain, CannotCover                        spec.Cause = "covered-again", "cannot-cover"
	InstallVanished                                  spec.Cause = "install-vanished"
	Vanished, CacheNotKept                           spec.Cause = "vanished", "cache-not-kept"
	CacheDropped                                     spec.Cause = "cache-dropped"
	StagedCount, NothingStaged, StagedUncounted      spec.Cause = "staged-count", "nothing-staged", "staged-uncounted"
	AllKilled, TimedOut, Throttled                   spec.Cause = "all-killed", "timed-out", "throttled"
	ForgeableFolder                                  spec.Cause = "forgeable-folder"
	NoMoreTasks, TempFull                            spec.Cause = "no-more-tasks", "temp-full"
)

// The evidence behind a hint.
const (
	OpenedHidden, OpenedRedacted            spec.Cause = "opened-hidden", "opened-redacted"
	NamedHidden, NamedVariable, NamedSecret spec.Cause = "named-hidden", "named-variable", "named-secret"
	CloneCannotLink                         spec.Cause = "clone-cannot-link"
	NamedUnshown, NamedParent, LeftRunning  spec.Cause = "named-unshown", "named-parent", "left-running"
	OnlyWithNeighbours, HoldsYourPrograms   spec.Cause = "only-with-neighbours", "holds-your-programs"
	CrossesMounts, ModesKept                spec.Cause = "crosses-mounts", "modes-kept"
	CheckedCache, InstallsGlobally          spec.Cause = "checked-cache", "installs-globally"
	NpmLogKept, NamedCredential             spec.Cause = "npm-log-kept", "named-credential"
	LockedFolder, KeptSearchable            spec.Cause = "locked-folder", "kept-searchable"
	SettingsUnread                          spec.Cause = "settings-unread"
	ListensInside                           spec.Cause = "listens-inside"

	LookedUp, InstallerLookedUp, IgnoresProxy spec.Cause = "looked-up", "installer-looked-up", "ignores-proxy"
	NotCached, FetchedOffline, HostListens    spec.Cause = "not-cached", "fetched-offline", "host-listens"
	LocalRemote, LinkedPackage, MadeItsOwn    spec.Cause = "local-remote", "linked-package", "made-its-own"
)

// Why a generated file is there.
const (
	ToolSettings, FetchSettings spec.Cause = "tool-settings", "fetch-settings"
	GitSettings, NodeProxy      spec.Cause = "git-settings", "node-proxy"
)

// What stands in the way on some hosts, and what jail does about it.
const (
	SSHSettings, FewDescriptors spec.Cause = "ssh-settings", "few-descriptors"
)

// What a command gets of the user's ssh, and what it does not.
const (
	SSHConfig, SSHKeyList, SSHPublicKey            spec.Cause = "ssh-config", "ssh-key-list", "ssh-public-key"
	NoAgent, AgentSilent, AgentUntrusted           spec.Cause = "no-agent", "agent-silent", "agent-untrusted"
	AgentNotRunning, AgentNeedsNamespaces          spec.Cause = "agent-not-running", "agent-needs-namespaces"
	AgentUnchanged, RemoteNeedsAgent, LeadsToRelay spec.Cause = "agent-unchanged", "remote-needs-agent", "leads-to-relay"
	SSHSecretLeftOut, SSHFileUntrusted, SSHTooMany spec.Cause = "ssh-secret-left-out", "ssh-file-untrusted", "ssh-too-many"
	SSHFileOpenToOthers, SSHConfigElsewhere        spec.Cause = "ssh-file-open-to-others", "ssh-config-elsewhere"
	SSHIncludeVaries                               spec.Cause = "ssh-include-varies"
	HostKeyNotKept, MoreHostKeys                   spec.Cause = "host-key-not-kept", "more-host-keys"
	UnsignedWithoutAgent, SigningKeyNotInAgent     spec.Cause = "unsigned-without-agent", "signing-key-not-in-agent"
)

// FlagSSHAgent is the flag of a Fix that has no Value.
const FlagSSHAgent = "--ssh-agent"

// FlagEnv is the flag of a Fix that sets a variable.
const FlagEnv = "--env"

// FlagRegistries is the flag of a Fix that has no Value.
const FlagRegistries = "--registries"

// Why a sandbox is not made, or a command does not start.
const (
	GuaranteesLost, CannotTrace, OverlayFailed         spec.Cause = "guarantees-lost", "cannot-trace", "overlay-failed"
	PortLeadsOut, PublishedTwice, CannotPublish        spec.Cause = "port-leads-out", "published-twice", "cannot-publish"
	CannotListen, CannotCreate, CannotMakeStandIn      spec.Cause = "cannot-listen", "cannot-create", "cannot-make-stand-in"
	NoCommand, NoWorkingDir, StreamClosed, StreamIsDir spec.Cause = "no-command", "no-working-dir", "stream-closed", "stream-is-dir"
	CannotWiden                                        spec.Cause = "cannot-widen"
	BadVariable, WorkspaceReplaced                     spec.Cause = "bad-variable", "workspace-replaced"
	SandboxOverMemory, SandboxStopped                  spec.Cause = "sandbox-over-memory", "sandbox-stopped"
	AliasNotGranted, AliasCoversGrant, AliasInGrant    spec.Cause = "alias-not-granted", "alias-covers-grant", "alias-in-grant"
	LayoutNeedsNamespaces, RootNotApart                spec.Cause = "layout-needs-namespaces", "root-not-apart"
	InitEnded, SandboxEnded, TooManyCommands           spec.Cause = "init-ended", "sandbox-ended", "too-many-commands"
)

// Why a host lacks a feature.
const (
	MaskedProc, SeccompRefused, NoLandlock     spec.Cause = "masked-proc", "seccomp-refused", "no-landlock"
	InsideJail, AppArmorRestricts, InContainer spec.Cause = "inside-jail", "apparmor", "container"
	NamespacesOff, NamespacesUsedUp            spec.Cause = "namespaces-off", "namespaces-used-up"
	KernelTooOld, NamespacesUnavailable        spec.Cause = "kernel-too-old", "namespaces-unavailable"
)

// Why a path can be reached, or cannot.
const (
	Shown, ShownReadOnly                 spec.Cause = "shown", "read-only"
	ShownStaged, ShownLayered            spec.Cause = "staged", "layered"
	Hidden, Protected, NotCovered        spec.Cause = "hidden", "protected", "not-covered"
	NotGranted, WorkspaceNotShown        spec.Cause = "not-granted", "workspace-not-shown"
	LinkNotShown, DirectoryNotShown      spec.Cause = "link-not-shown", "directory-not-shown"
	HasItsOwn, ThroughHostProc, IsDevice spec.Cause = "has-its-own", "through-host-proc", "device"
	InImage                              spec.Cause = "in-root-file-system"
)

// CompletesGitDir is why a new HEAD, or its like, is refused beside a config or hooks.
const CompletesGitDir spec.Cause = "completes-git-dir"
