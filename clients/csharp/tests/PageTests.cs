using System.Text.RegularExpressions;

namespace Cellmesh.Tests;

/// <summary>docs/protocol.md has to stand alone, so it repeats client.proto.</summary>
internal static partial class PageTests
{
    public static IEnumerable<Test> All(string root) => [new("page: its table of messages is client.proto", () => Compare(root))];

    private static void Compare(string root)
    {
        var proto = File.ReadAllText(Path.Combine(root, "proto/cellmesh/client/v1/client.proto"));
        var section = File.ReadAllText(Path.Combine(root, "docs/protocol.md")).Split("\n## ")
            .Single(text => text.StartsWith("Messages\n", StringComparison.Ordinal));
        var declared = Rows(WithoutConstants(proto));
        var shown = Row().Matches(section).Select(row => row.Value).ToList();
        Check.That(declared.Count > 0);
        Check.Same([], declared.Except(shown), "rows that the page lacks");
        Check.Same([], shown.Except(declared), "rows that client.proto lacks");
    }

    /// <summary>An enum that is no field's type only names constants. The page gives those in prose, not as messages.</summary>
    private static string[] WithoutConstants(string proto) =>
        Enum().Replace(proto, match => IsFieldType(proto, match.Groups["name"].Value) ? match.Value : "").Split('\n');

    private static bool IsFieldType(string proto, string name) =>
        Regex.IsMatch(proto, $@"^ +(repeated )?{name} \w+ = \d+;", RegexOptions.Multiline);

    private static List<string> Rows(string[] proto)
    {
        var rows = new List<string>();
        var open = new Stack<(string? Name, List<string> Fields)>();
        var prefix = "";
        foreach (var line in proto.Select(line => line.Split("//")[0].Trim()))
        {
            switch (line.Split([' ', ';'], StringSplitOptions.RemoveEmptyEntries))
            {
                case [] or ["syntax" or "package", ..]: break;
                case ["message", var name, "{}"]: rows.Add($"| `{name}` | None |"); break;
                case ["message" or "enum", var name, "{"]: open.Push((name, [])); break;
                case ["oneof", _, "{"]:
                    open.Push((null, open.Peek().Fields));
                    prefix = "one of: ";
                    break;
                case [var name, "=", var number]:
                    // The page leaves out the enum's name, with which each of its values begins.
                    open.Peek().Fields.Add($"{number} `{name.Replace($"{open.Peek().Name?.ToUpperInvariant()}_", "")}`");
                    break;
                case [.. var type, var name, "=", var number]:
                    open.Peek().Fields.Add($"{prefix}{number} `{name}` {string.Join(' ', type)}");
                    prefix = "";
                    break;
                case ["}"]:
                    if (open.Pop() is (string closed, var fields)) rows.Add($"| `{closed}` | {string.Join(", ", fields)} |");
                    break;
                default: throw new CheckFailedException($"this test cannot read: {line}");
            }
        }
        return rows;
    }

    [GeneratedRegex(@"^\| `\w+` \| [^|]+ \|", RegexOptions.Multiline)]
    private static partial Regex Row();

    [GeneratedRegex(@"^enum (?<name>\w+) \{.*?^\}", RegexOptions.Multiline | RegexOptions.Singleline)]
    private static partial Regex Enum();
}
