using Cellmesh.Wire;
using static Cellmesh.Tests.Messages;

namespace Cellmesh.Tests;

/// <summary>A name that the schema lacks is refused in an untyped call, and left out of a generated one.</summary>
internal static class ArgumentNameTests
{
    private static readonly ProtoWriter Byte = Shape("u8");
    private static readonly ProtoWriter Spot = Shape("struct", ("x", Byte), ("z", Byte));
    private static readonly ProtoWriter Order = Shape("enum", ("Halt", Shape("unit")), ("Go", Spot));
    private static readonly Value Known = Value.Map(("x", 1));
    private static readonly Value Misspelt = Value.Map(("x", 1), ("y", 2));

    public static IEnumerable<Test> All() =>
    [
        Case("a struct", Spot, spot => spot, "args.a"),
        Case("an option", Shape("option", ("item", Spot)), spot => spot, "args.a"),
        Case("a list", Shape("list", ("item", Spot)), spot => Value.List([Known, spot]), "args.a[1]"),
        Case("a map's value", Shape("map", ("key", Byte), ("value", Spot)), spot => Value.Map((7, spot)), "args.a[7]"),
        Case("a map's key", Shape("map", ("key", Spot), ("value", Byte)), spot => Value.Map((spot, 3)), "a key of args.a"),
        Case("a variant", Order, spot => Value.Map(("Go", spot)), "args.a.Go"),
        Case(
            "a ref",
            Shape("struct", ("at", Spot), ("next", Shape("option", ("item", Shape("ref").Named("Link"))))).Named("Link"),
            spot => Value.Map(("next", Value.Map(("at", spot), ("next", Value.Nil)))),
            "args.a.next.at"),
        new("names: an unknown variant is refused even in a generated call", UnknownVariant),
        new("names: keys that differ only in a field that is left out are refused", MergedKeys),
        new("names: a cell call has the cell part's shape", CellHasTheLastWord),
        new("names: an option of itself does not hang a call", EndlessOption),
        new("names: a shape that is too deep, or has a ref to nothing, is a bad message", BadShapes),
    ];

    private static Script Taking(ProtoWriter shape)
    {
        var script = Script.Ready();
        script.Receive(FirstFrame(Part.Base, args: Shape("struct", ("a", shape))));
        return script;
    }

    private static Value Args(Value only) => Value.Map(("a", only));

    private static IEnumerable<Value> Sent(Script script) =>
        script.Connection.Sent.Select(message => Unpacker.Unpack(new Fields(message).Message(2).Bytes(4)));

    private static string Reason(Action call)
    {
        var refusal = Check.Throws<RefusalException>(call);
        Check.Equal(("bad_arguments", CallOutcome.NotRun), (refusal.Code, refusal.Outcome));
        return refusal.Message;
    }

    private static Test Case(string where, ProtoWriter shape, Func<Value, Value> wrap, string path) => new($"names: in {where}", () =>
    {
        using var script = Taking(shape);
        var misspelt = Args(wrap(Misspelt));
        var known = Args(wrap(Known));
        var reason = $"{path}.y does not exist: {path} has x, z.";
        Check.Equal(reason, Reason(() => script.Client.Call("Do", misspelt)));
        Check.Equal(reason, Reason(() => script.Client.Send("Do", misspelt)));

        script.Client.Send("Do", known);
        script.Client.Send(new Generated(misspelt));
        script.Client.Call(new Generated(misspelt));
        Check.Same([known, known, known], Sent(script));
    });

    private static void UnknownVariant()
    {
        using var script = Taking(Order);
        foreach (var variant in new[] { "Fly", Value.Map(("Fly", 1)) })
        {
            var call = new Generated(Args(variant));
            Check.Equal("args.a.Fly does not exist: args.a has Halt, Go.", Reason(() => script.Client.Send(call)));
        }
    }

    private static void MergedKeys()
    {
        using var script = Taking(Shape("map", ("key", Spot), ("value", Byte)));
        var args = Args(Value.Map((Known, 1), (Misspelt, 2)));
        Check.Equal("args.a has a key twice.", Reason(() => script.Client.Send(new Generated(args))));
    }

    private static void CellHasTheLastWord()
    {
        using var script = Script.Ready();
        script.Receive(FirstFrame(Part.Base, args: Shape("struct", ("x", Byte)), takenBy: Part.Cell));
        script.Receive(FirstFrame(Part.Cell, args: Shape("struct", ("x", Byte), ("y", Byte)), takenBy: Part.Cell));
        script.Client.Send(new Generated(Misspelt));
        Check.Same([Misspelt], Sent(script));
    }

    private static void EndlessOption()
    {
        using var script = Taking(Shape("option", ("item", Shape("ref").Named("Own"))).Named("Own"));
        script.Client.Send("Do", Args(1));
        Check.Same([Args(1)], Sent(script));
    }

    private static void BadShapes()
    {
        var deep = Byte;
        for (var depth = 0; depth < 200; depth++) deep = Shape("list", ("item", deep));
        foreach (var shape in new[] { deep, Shape("ref").Named("Nothing") })
        {
            using var script = Taking(shape);
            Check.Equal("bad_message", script.Game.End?.Code);
        }
    }

    private sealed class Generated(Value args) : ICall<Value>
    {
        public string Name => "Do";

        public Value ToValue() => args;

        public Value ReadReply(Value reply) => reply;
    }
}
