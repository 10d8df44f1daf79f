using System.Text.Json.Nodes;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

internal static class VectorTests
{
    public static readonly string[] FilesWithSteps = ["edits", "moves", "sessions", "broken"];

    public static IEnumerable<Test> All(string root)
    {
        IEnumerable<Test> Each(string file, Action<JsonNode> check) =>
            Vectors.Cases(root, file).Select(each => new Test($"vectors/{file}: {each["name"]}", () => check(each)));
        return Each("values", CheckValue).Concat(Each("clock", CheckClock))
            .Concat(FilesWithSteps.SelectMany(file => Each(file, Play)));
    }

    private static void CheckValue(JsonNode vector)
    {
        var expected = vector["value"].ToValue();
        foreach (var encoding in vector["encodings"].Items().Select(Vectors.Hex).Append(Packer.Pack(expected)))
        {
            Check.Equal(expected, Unpacker.Unpack(encoding));
            Check.Equal(expected.GetHashCode(), Unpacker.Unpack(encoding).GetHashCode());
        }
    }

    private static void CheckClock(JsonNode vector)
    {
        using var script = new Script();
        foreach (var step in vector["pongs"].Items().Prepend(vector["welcome"]!))
        {
            var server = (ulong)step["server_micros"]!;
            script.NowMicros = (long)step["received_micros"]!;
            script.Receive(step["sent_micros"] is { } sent ? Messages.Pong((ulong)sent, server) : Messages.Welcome(server));
            Check.Equal((long)step["offset_micros"]!, (script.Client.ServerTime - DateTimeOffset.UnixEpoch)
                .Ticks / 10 - script.NowMicros);
        }
    }

    private static void Play(JsonNode vector)
    {
        using var player = new VectorPlayer();
        foreach (var step in vector["steps"].Items())
        {
            player.Take(step);
            if (step["reject"] is null) player.Expect(step["expect"]?.AsObject() ?? [], $"{step["note"]}");
        }
    }
}
