# NFD v0.19.0 gives each of these results.

# What an expression gives for an absent element, for a flag, and for attributes with these values.
expressions:
  - {is: {op: Exists}, absent: false, flag: true, values: {"": true}}
  - {is: {op: DoesNotExist}, absent: true, flag: false, values: {"": false}}
  - {is: {op: ""}, absent: true, flag: true, values: {a: true}}
  - {is: {op: Exists, value: [a]}, absent: error, flag: error, values: {a: error}}
  - {is: {op: DoesNotExist, value: [a]}, absent: error, flag: error, values: {a: error}}
  - {is: {op: "", value: [a]}, absent: error, flag: error, values: {a: error}}
  - {is: {op: in, value: [a]}, absent: error, flag: error, values: {a: error}}
  - {is: {op: In, value: [a, ""], type: any}, values: {a: true, "": true, A: false, ab: false}}
  - {is: {op: NotIn, value: [a, b]}, values: {b: false, c: true, "": true}}
  - {is: {op: InRegexp, value: ['^x', 'b\d']}, values: {xy: true, ab1c: true, yx: false, "b٣": false}}
  - {is: {op: InRegexp, value: [a, (]}, values: {a: error}}
  - {is: {op: In}, values: {a: error}}
  - {is: {op: NotIn}, values: {a: error}}
  - {is: {op: InRegexp}, values: {a: error}}
  - {is: {op: IsTrue}, values: {"true": true, "True": false, "1": false}}
  - {is: {op: IsFalse}, values: {"false": true, "": false}}
  - {is: {op: IsTrue, value: ["true"]}, values: {"true": error}}
  - {is: {op: Gt, value: ["9"]}, values: {"9": false, "10": true, "+010": true, "-10": false}}
  - {is: {op: Ge, value: ["9"]}, values: {"8": false, "9": true, "": error, "9.0": error, " 9": error, "0x9": error}}
  - {is: {op: Lt, value: ["-1"]}, values: {"-1": false, "-9223372036854775808": true, "9223372036854775808": error}}
  - {is: {op: Le, value: ["0"]}, values: {"-0": true, "1": false, "1_0": error}}
  - {is: {op: GtLt, value: ["1", "3"]}, values: {"1": false, "2": true, "3": false}}
  - {is: {op: GeLe, value: ["1", "3"]}, values: {"0": false, "1": true, "3": true, "4": false}}
  - {is: {op: GeLe, value: ["1", "1"]}, values: {"1": error}}
  - {is: {op: GtLt, value: ["1"]}, values: {"2": error}}
  - {is: {op: Gt, value: ["1", "2"]}, values: {"3": error}}
  - {is: {op: Gt, value: [one]}, values: {"2": error}}
  - {is: {op: Gt, value: ["1"], type: Version}, values: {"2": error}}
  - {is: {op: Gt, value: ["5.9"], type: version}, values: {"5.10": true, v5.9.0+a: false, "05.09.1": true, "6": true}}
  - {is: {op: Ge, value: ["5.15.0"], type: version}, values: {5.15.0-91-generic: true, "": error, "5.": error, 5.x: error}}
  - {is: {op: Le, value: [1.0.0-rc1], type: version}, values: {1.0.0: true, 1.0.1: false}}
  - {is: {op: GeLe, value: ["1", "1"], type: version}, values: {"1.0": true}}
  - {is: {op: GtLt, value: ["3", "1"], type: version}, values: {"2": false}}
  - {is: {op: Lt, value: [one], type: version}, values: {"1": error}}

features:
  flags:
    t.flag: {elements: {b: {}, a: {}}}
    t.multi: {elements: {f: {}, both: {}}}
  attributes:
    t.attr: {elements: {b: "2", a: x}}
    t.multi: {elements: {at: "1", both: "2"}}
    t.empty: {elements: {}}
  instances:
    t.list: {elements: [{attributes: {id: "2", k: p}}, {attributes: {id: "1", k: q, z: "3"}}]}
    t.multi: {elements: [{attributes: {i: "1"}}]}
    t.none: {elements: []}

# The entries that a term hands to a template, or why there are none.
terms:
  - [{feature: t.missing, matchExpressions: {a: {op: DoesNotExist}}}, false]
  - [{feature: t.missing, matchExpressions: {a: {op: Bad}}}, false]
  - [{feature: t.none}, "[]"]
  - [{feature: t.none, matchExpressions: {}}, false]
  - [{feature: t.none, matchExpressions: {a: {op: Bad}}}, false]
  - [{feature: t.empty, matchExpressions: {}}, "[]"]
  - [{feature: t.empty, matchName: {op: Bad}}, false]
  - [{feature: t.list}, "[]"]
  - [{feature: t.list, matchExpressions: {}}, "[map[id:2 k:p] map[id:1 k:q z:3]]"]
  - [{feature: T.Flag, matchExpressions: {c: {op: DoesNotExist}, a: {op: Exists}}}, "[map[Name:a] map[Name:c]]"]
  - [{feature: t.flag, matchExpressions: {A: {op: Exists}}}, false]
  - [{feature: t.flag, matchExpressions: {"*": {op: Exists}}}, false]
  - [{feature: t.attr, matchExpressions: {c: {op: DoesNotExist}, b: {op: Gt, value: ["1"]}}}, "[map[Name:b Value:2] map[Name:c Value:]]"]
  - [{feature: t.list, matchExpressions: {id: {op: In, value: ["1"]}, k: {op: In, value: [p]}}}, false]
  - [{feature: t.list, matchExpressions: {z: {op: DoesNotExist}}}, "[map[id:2 k:p]]"]
  - [{feature: t.list, matchExpressions: {k: {op: Gt, value: ["1"]}}}, error]
  - [{feature: t.multi, matchExpressions: {f: {op: Exists}, at: {op: In, value: ["1"]}}}, "[map[Name:at Value:1] map[Name:f]]"]
  - [{feature: t.multi, matchExpressions: {both: {op: Exists}}}, "[map[Name:both] map[Name:both Value:2]]"]
  - [{feature: t.multi, matchExpressions: {f: {op: DoesNotExist}}}, "[map[i:1]]"]
  - [{feature: t.multi, matchExpressions: {at: {op: DoesNotExist}, i: {op: DoesNotExist}}}, false]
  - [{feature: t.multi, matchExpressions: {f: {op: Exists}, i: {op: Exists}}}, false]
  - [{feature: t.flag, matchName: {op: Exists}}, "[map[Name:a] map[Name:b]]"]
  - [{feature: t.flag, matchName: {op: DoesNotExist}}, false]
  - [{feature: t.flag, matchName: {op: Gt, value: ["1"]}}, error]
  - [{feature: t.attr, matchName: {op: NotIn, value: [a]}}, "[map[Name:b Value:2]]"]
  - [{feature: t.multi, matchName: {op: In, value: [i, f, at]}}, "[map[Name:at Value:1] map[Name:f] map[i:1]]"]
  - [{feature: t.flag, matchExpressions: {b: {op: Exists}}, matchName: {op: Exists}}, "[map[Name:b] map[Name:a] map[Name:b]]"]
  - [{feature: t.flag, matchExpressions: {c: {op: Exists}}, matchName: {op: Bad}}, false]
  - [{feature: t.list, matchExpressions: {k: {op: In, value: [p]}}, matchName: {op: In, value: [z]}}, "[map[id:2 k:p] map[id:1 k:q z:3]]"]

# What each rule of an object gives: its labels, false, or error.
objects:
  - about: a rule without matchers matches, and its templates are not even parsed
    rules: [{labels: {a: "1"}, labelsTemplate: "{{"}, {matchAny: [{matchFeatures: []}], labelsTemplate: b=2}]
    gives: [{a: "1"}, {b: "2"}]
  - about: a bad template fails only a rule that matches, and then all of it
    rules:
      - {labels: {a: "1"}, labelsTemplate: "{{", matchFeatures: [{feature: t.missing}]}
      - {labels: {a: "1"}, varsTemplate: "{{", matchFeatures: [{feature: t.flag}]}
    gives: [false, error]
  - about: terms stop at the first that is false, and branches at the first that holds unless there is a template
    rules:
      - matchFeatures: [{feature: t.missing}, &bad {feature: t.flag, matchName: {op: Bad}}]
      - matchFeatures: [*bad, {feature: t.missing}]
      - matchAny: &branches [{matchFeatures: [{feature: t.flag}]}, {matchFeatures: [*bad]}]
      - {matchAny: *branches, varsTemplate: a=1}
      - {matchAny: [{matchFeatures: [{feature: t.missing}]}], matchFeatures: [*bad]}
    gives: [false, error, {}, error, false]
  - about: templates run for each branch that holds and then for matchFeatures, and static labels win
    rules:
      - labels: {static: "1"}
        labelsTemplate: "{{range $name, $list := .t}}{{$name}}={{len $list}}\nlast={{$name}}\nstatic=2\n{{end}}"
        matchAny:
          - matchFeatures: [{feature: t.flag, matchName: {op: Exists}}, {feature: t.flag, matchName: {op: Exists}}]
          - matchFeatures: [{feature: t.empty}, {feature: t.missing}]
          - matchFeatures: [{feature: t.list, matchExpressions: {}}]
        matchFeatures: [{feature: t.attr}]
    gives: [{flag: "4", list: "2", attr: "0", last: attr, static: "1"}]
  - about: lines are trimmed and cut at the first equals sign
    rules: [{labelsTemplate: "\n  a = b=c \r\n\t\nd=\n=e", matchFeatures: [{feature: t.flag}]}]
    gives: [{"a ": " b=c", d: "", "": e}]
  - about: data is keyed in the case written, and a missing key is an error except to index
    rules:
      - {labelsTemplate: "a={{len .T.Flag}}", matchFeatures: &upper [{feature: T.Flag, matchName: {op: Exists}}]}
      - {labelsTemplate: "a={{len .t.flag}}", matchFeatures: *upper}
      - {labelsTemplate: "{{range .T.Flag}}a={{.Value}}{{end}}", matchFeatures: *upper}
      - {labelsTemplate: "a={{index .T.Flag 0 \"Value\"}}", matchFeatures: *upper}
    gives: [{a: "2"}, error, error, {a: ""}]
  - about: rule.matched exists once a rule has run without an error, matched or not
    rules:
      - matchFeatures: [*bad]
      - &absent {matchFeatures: [{feature: rule.matched, matchExpressions: {a: {op: DoesNotExist}}}]}
      - *absent
    gives: [error, false, {}]
  - about: rule.matched has keys and values as written, vars over labels, and later over earlier
    rules:
      - {labels: {a: label, b: "@t.attr.a", c: early}, varsTemplate: a=var, matchFeatures: [{feature: t.flag}]}
      - {labels: {c: late}}
      - {labels: {d: unmatched}, matchFeatures: [{feature: t.missing}]}
      - labelsTemplate: "{{range .rule.matched}}saw-{{.Name}}={{.Value}}\n{{end}}"
        matchFeatures: [{feature: rule.matched, matchName: {op: Exists}}]
    gives: [{a: label, b: "@t.attr.a", c: early}, {c: late}, false, {saw-a: var, saw-b: "@t.attr.a", saw-c: late}]
