using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>Whatever a server sends, a client takes it or closes with <c>bad_message</c>, in memory that fits the message.</summary>
internal static class FuzzTests
{
    private static readonly byte[] Telling = [0, 1, 0x7f, 0x80, 0x81, 0x91, 0xc1, 0xc6, 0xc9, 0xd8, 0xdb, 0xdd, 0xdf, 0xff];

    public static IEnumerable<Test> All(string root) =>
    [
        new("fuzz: sessions with a spoilt message", () => Sessions(root)),
        new("fuzz: spoilt values", () => Values(root)),
        new("fuzz: deep and boastful values", Bombs),
        new("fuzz: edits cannot build a value of any depth", DeepEdits),
    ];

    private static byte[] Spoil(byte[] original, Random chance)
    {
        var bytes = original.ToList();
        for (var faults = chance.Next(1, 4); faults > 0 && bytes.Count > 0; faults--)
        {
            var at = chance.Next(bytes.Count);
            // Most faults keep the length, or few messages would get past their outermost one.
            switch (chance.Next(10))
            {
                case 0: bytes.RemoveAt(at); break;
                case 1: bytes.InsertRange(at, Enumerable.Repeat(Telling[chance.Next(Telling.Length)], chance.Next(1, 12))); break;
                case < 5: bytes[at] = Telling[chance.Next(Telling.Length)]; break;
                case < 8: bytes[at] ^= (byte)(1 << chance.Next(8)); break;
                default: bytes[at] = (byte)chance.Next(256); break;
            }
        }
        return [.. bytes];
    }

    private static void Bounded(byte[] input, Action decode)
    {
        var before = GC.GetAllocatedBytesForCurrentThread();
        try
        {
            decode();
            Check.That(GC.GetAllocatedBytesForCurrentThread() - before < (1 << 20) + 200L * input.Length);
        }
        catch (Exception error)
        {
            throw new CheckFailedException($"with {Convert.ToHexString(input, 0, Math.Min(input.Length, 2000))}: {error}");
        }
    }

    private static bool Unpacks(byte[] input)
    {
        Value? value = null;
        Bounded(input, () =>
        {
            try
            {
                value = Unpacker.Unpack(input);
            }
            catch (InvalidDataException)
            {
                value = null;
            }
        });
        Check.Equal(value, value?.Copy());
        return value is not null;
    }

    private static void Sessions(string root)
    {
        var sessions = VectorTests.FilesWithSteps.Where(file => file != "broken").SelectMany(file => Vectors.Cases(root, file))
            .Select(vector => vector["steps"].Items().Where(step => step["receive"] is not null)
                .Select(step => step["receive"].Hex()).ToList()).ToList();
        var chance = new Random(1);
        var rejected = 0;
        const int Rounds = 10_000;
        for (var round = 0; round < Rounds; round++)
        {
            var messages = sessions[chance.Next(sessions.Count)].ToList();
            var victim = chance.Next(messages.Count);
            messages[victim] = Spoil(messages[victim], chance);
            using var script = new Script();
            foreach (var message in messages) Bounded(message, () => script.Receive(message));
            Check.That(script.Client.ServerTime >= DateTimeOffset.UnixEpoch);
            Check.That(script.Client.Entities.Values.All(replica => replica.SmoothPosition.HasValue == replica.Position.HasValue));
            if (script.Game.End?.Code == "bad_message") rejected++;
        }
        Check.That(rejected is > Rounds / 20 and < Rounds * 19 / 20, $"both outcomes are common; {rejected} were rejected");
    }

    private static void Values(string root)
    {
        var seeds = Vectors.Cases(root, "values").SelectMany(vector => vector["encodings"].Items()).Select(Vectors.Hex).ToList();
        var chance = new Random(2);
        var taken = Enumerable.Range(0, 20_000).Count(_ => Unpacks(Spoil(seeds[chance.Next(seeds.Count)], chance)));
        Check.That(taken is > 1000 and < 19_000, $"both outcomes are common; {taken} were taken");
    }

    private static void Bombs()
    {
        byte[][] openings = [[0x91], [0x81], [0x81, 0], [0xdc, 0xff, 0xff], [0xdd, 0x7f, 0xff, 0xff, 0xff],
            [0xdf, 0, 0x10, 0, 0], [0xc6, 0x7f, 0xff, 0xff, 0xff]];
        foreach (var opening in openings)
        {
            Check.That(!Unpacks(Enumerable.Repeat(opening, 200_000).SelectMany(bytes => bytes).ToArray()));
        }
        Check.That(Unpacks([.. Enumerable.Repeat((byte)0x81, Unpacker.DepthMax), .. new byte[Unpacker.DepthMax + 1]]));
    }

    private static void DeepEdits()
    {
        using var script = Script.Ready();
        var depth = 0;
        for (; script.Game.End is null && depth < 1000; depth++)
        {
            script.Receive(Messages.Update(Packer.Pack(Value.List([.. Enumerable.Repeat<Value>(0, depth + 1), Value.List([])]))));
        }
        Check.Equal(("bad_message", Unpacker.DepthMax), (script.Game.End?.Code, depth));
    }
}
