using System.Numerics;
using Menagerie;

namespace Cellmesh.Tests;

internal static class MenagerieTests
{
    private static readonly EntityId Keeper = EntityId.Parse("f1020304050607088090a0b0c0d0e0ff");

    public static IEnumerable<Test> All(Server server)
    {
        Test Case(string name, Action<Game> run) => new($"menagerie: {name}", () =>
        {
            using var game = Game.LogIn(server.Url("websocket"), new Login { TrustedCertificate = server.Certificate });
            run(game);
        });
        return
        [
            Case("a full beast comes back three times", FullBeast),
            Case("a refusal has its cause and detail", TypedRefusal),
            Case("a misspelt name in an untyped call is refused", MisspeltName),
            Case("a burst beyond the gate's rate is refused here, and keeps the session", Burst),
            Case("the server takes all that the client's limits let through", Limits),
            new("menagerie: what a newer game sends has defaults", NewerGame),
        ];
    }

    private static Beast Plain() => new() { Mood = new Mood.Calm() };

    private static void FullBeast(Game game)
    {
        var beast = new Beast
        {
            Tame = true, Tiny = sbyte.MinValue, Byte = byte.MaxValue, Count = uint.MaxValue, Long = ulong.MaxValue, SignedLong =
                long.MinValue,
            Huge = BigInteger.Pow(2, 128) - 1, SignedHuge = -BigInteger.Pow(2, 127), Single = 0.1f, Double = -1e300,
            Name = "Żubr 🦬", Genome = [0, 255, 7], Keeper = Keeper, Tag = 70_000,
            Mood = new Mood.Chasing(new MoodChasing { Prey = Keeper, Then = new Mood.Hungry(200) }),
            Mother = new Beast { Mood = new Mood.Unknown_(), SignedHuge = BigInteger.Pow(2, 127) - 1, Huge = 5 },
            Young = [Plain(), new Beast { Mood = new Mood.Spot(new Spot { X = -300, Z = 300 }), Age = 0 }],
            Age = ushort.MaxValue,
            Meals = { [0] = "", [uint.MaxValue] = new string('m', 40_000) },
            Tricks = { ["sit"] = new Mood.Calm() },
            Dens = { [new Spot { X = 1, Z = -1 }] = [int.MinValue, -129, -33, 128, int.MaxValue], [new Spot()] = [] },
            Burrow = [Value.List([Value.List([])])],
            Type = "type", Class = 1, Beast_ = 2,
        };
        Beast? told = null;
        game.Client.OnKept(call => told = call.Beast);
        var reply = game.Ask(new Keep { Beast = beast });
        game.Until(() => told is not null && game.Client.Account!.GetCage()!.Beast is not null);
        Check.Same([beast, beast, beast], [reply, told, game.Client.Account!.GetCage()!.Beast]);
        Check.That(!beast.Equals(Plain()) && reply.Mood is Mood.Chasing { Value.Then: Mood.Hungry { Value: 200 } });
        Check.Equal((int.MinValue, Keeper, ulong.MaxValue), (reply.Dens[new Spot { X = 1, Z = -1 }][0], reply.Keeper, reply.Long));
    }

    private static void TypedRefusal(Game game)
    {
        var refusal = Check.Throws<RefusalException>(() => game.Ask(new Menagerie.Object()));
        Check.Equal(("Overruled", "Overruled, with 3 votes.", Value.Map(("votes", 3))),
            (refusal.Cause, refusal.Message, refusal.Detail));
        Check.Equal(CallOutcome.Ran, refusal.Outcome);
        var badArguments = Check.Throws<RefusalException>(() => game.Ask(new Keep()));
        Check.Equal(("bad_arguments", CallOutcome.NotRun), (badArguments.Code, badArguments.Outcome));
    }

    private static void MisspeltName(Game game)
    {
        var mood = Value.Map(("Spot", Value.Map(("y", 1))));
        var args = Value.Map(("beast", Value.Map(("mother", Value.Map(("mood", mood))))));
        var refusal = Check.Throws<RefusalException>(() => game.Client.Call("Keep", args));
        Check.Equal("args.beast.mother.mood.Spot.y does not exist: args.beast.mother.mood.Spot has x, z.", refusal.Message);
    }

    private static void Burst(Game game)
    {
        var ran = 0;
        var refusedHere = 0;
        for (var wave = 0; wave < 6; wave++)
        {
            var calls = new List<Task>();
            for (var count = 0; count < 500; count++)
            {
                try
                {
                    calls.Add(game.Client.Call(new Menagerie.Object()));
                }
                catch (RefusalException refusal) when (refusal.Code == "too_many_calls")
                {
                    refusedHere++;
                }
            }
            game.Until(() => calls.TrueForAll(call => call.IsCompleted));
            ran += calls.Count(call => Check.Failed<RefusalException>(call).Cause == "Overruled");
        }
        Check.That(ran >= 1900 && refusedHere > 0, $"a full burst ran and the rest was refused; {ran} ran");
        Check.Equal((3000, true), (ran + refusedHere, game.Client.IsConnected));
    }

    private static void Limits(Game game)
    {
        void Edge(Func<int, Beast> make, int most, string code)
        {
            Check.Equal(make(most), game.Ask(new Keep { Beast = make(most) }));
            Check.Equal(code, Check.Throws<RefusalException>(() => game.Client.Call(new Keep { Beast = make(most + 1) })).Code);
        }
        static Value Dig(int depth) => Value.List(depth == 1 ? [] : [Dig(depth - 1)]);

        // The arguments, the beast and its burrow are the first three levels.
        Edge(depth => new Beast { Mood = new Mood.Calm(), Burrow = [Dig(depth - 3)] }, 32, "bad_arguments");
        Edge(count => new Beast { Mood = new Mood.Calm(), Burrow = [.. Enumerable.Repeat(Dig(1), count)] }, 4096, "bad_arguments");
        static Beast Heavy(int bytes) => new() { Mood = new Mood.Calm(), Genome = new byte[bytes] };
        var overhead = Wire.ClientMessage.Call(Wire.Part.Base, 3, "Keep",
            Wire.Packer.Pack(new Keep { Beast = Heavy(60_000) }.ToValue()), true, 0, 0).Length - 60_000;
        Edge(bytes => Heavy(bytes - overhead), 64 << 10, "too_large");
    }

    private static void NewerGame()
    {
        var beast = Beast.FromValue(Value.Map(("wings", 2), ("byte", 256), ("name", 5), ("count", 3),
            ("mood", Value.Map(("Flying", 1)))));
        Check.Equal(new Beast { Count = 3, Mood = new Mood.Unknown() }, beast);
        Check.Equal(Realm.Slot.Unknown, Realm.Unequip.FromValue(Value.Map(("slot", "Tail"))).Slot);
        Check.Equal(Value.Map(("slot", "Head")), Realm.Unequip.FromValue(Value.Map(("slot", "Head"))).ToValue());
    }
}
