# repositoryAround "/a/b": what says which of that folder's files git tracks and ignores, or null. `git` and `above` are
# store copies of a few files of .git and of the folders above it, and `below` is the way to it from the top.
{ lib }:
folder:
with builtins;
let
  topOf = place: if pathExists "${place}/.git" then place else if place == "/" then null else topOf (dirOf place);
  top = topOf folder;
  copy = name: root: isWanted: path { inherit name; path = root; filter = file: _: isWanted file; };

  # In a worktree and in a submodule, .git is a file that names the folder.
  named = if (readDir top).".git" == "regular" then match "gitdir: ([^\r\n]*)[\r\n]*" (readFile "${top}/.git") else null;
  git = if named == null then "${top}/.git" else toString (/. + (if lib.hasPrefix "/" (head named) then head named else "${top}/${head named}"));
  isAbove = place: lib.hasPrefix "${place}/" folder;
in
if top == null || !pathExists "${git}/HEAD" then null else {
  git = copy "git" git (file: elem file (map (part: "${git}/${part}") [ "HEAD" "index" "info" "info/exclude" ]));
  above = copy "above" top (file: isAbove file || isAbove (dirOf file) && elem (baseNameOf file) [ ".gitignore" ".gitattributes" ]);
  below = substring (stringLength top) (-1) folder;
}
