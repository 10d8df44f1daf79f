using System.Globalization;
using System.Numerics;
using System.Text.Json.Nodes;

namespace Cellmesh.Tests;

/// <summary>Reads the files in clients/vectors.</summary>
internal static class Vectors
{
    public static List<JsonNode> Cases(string root, string file)
    {
        var cases = JsonNode.Parse(File.ReadAllText(Path.Combine(root, "clients/vectors", file + ".json")), null,
            new() { MaxDepth = 256 }).Items().ToList();
        Check.That(cases.Count > 0);
        return cases;
    }

    public static IEnumerable<JsonNode> Items(this JsonNode? node) => node?.AsArray().Select(item => item!) ?? [];

    public static byte[] Hex(this JsonNode? node) => Convert.FromHexString((string)node!);

    /// <summary>A value in the vectors' notation.</summary>
    public static Value ToValue(this JsonNode? node) => node switch
    {
        JsonArray items => Value.List(items.Select(ToValue)),
        JsonObject tagged => tagged.Single() switch
        {
            ("int", var digits) => BigInteger.Parse((string)digits!, CultureInfo.InvariantCulture),
            ("float", var number) => (double)number!,
            ("bin", var hex) => hex.Hex(),
            ("entity", var hex) => EntityId.Parse((string)hex!),
            ("map", var entries) => Value.Map(entries.Items().Select(entry => (entry[0].ToValue(), entry[1].ToValue())).ToArray()),
            var (tag, _) => throw new CheckFailedException($"no value is tagged {tag}"),
        },
        JsonValue plain when plain.TryGetValue(out bool flag) => flag,
        JsonValue plain when plain.TryGetValue(out string? text) => text,
        JsonValue plain => (long)plain,
        _ => Value.Nil,
    };

    /// <summary>An expectation as a map by name, so that it can be compared and printed as a value.</summary>
    public static Value ToRecord(this JsonNode? node) => node switch
    {
        JsonArray items => Value.List(items.Select(ToRecord)),
        JsonObject record => Value.Map(record.Select(entry => ((Value)entry.Key, entry.Key switch
        {
            "args" or "value" or "detail" or "path" or "before" or "after" => entry.Value.ToValue(),
            "fields" => Value.Map(entry.Value!.AsObject().Select(field => ((Value)field.Key, field.Value.ToValue())).ToArray()),
            "x" or "y" or "z" => (float)entry.Value!,
            _ => entry.Value.ToRecord(),
        })).ToArray()),
        _ => node.ToValue(),
    };
}
