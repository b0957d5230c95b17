# The upgrade steps of CHANGELOG.md that change a program's text, and no others.
s/\.choose_by_headers\(\)//
s/\.convert_errors\(\)//
s/idle_timeout = Some\((.*)\)/idle_timeout = \1/
