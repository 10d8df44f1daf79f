using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>What a gate might say to a <see cref="Script"/>.</summary>
internal static class Messages
{
    public static byte[] Entity(byte fill) => Enumerable.Repeat(fill, 16).ToArray();

    public static byte[] Welcome(ulong serverMicros = 0, uint callsPerSecond = 0, ulong capabilities = 0, bool canResume = true) =>
        Wrap(1, new ProtoWriter().Number(2, capabilities).String(3, "guest").Bytes(4, Entity(1)).Bytes(5, canResume ? [7] : null)
            .Number(6, serverMicros).Number(7, callsPerSecond));

    public static byte[] Pong(ulong nonce, ulong serverMicros) => Wrap(3, new ProtoWriter().Number(1, nonce).Number(2, serverMicros));

    public static byte[] Control(uint turn, byte entity) =>
        Wrap(5, new ProtoWriter().Number(1, turn).Bytes(2, Entity(entity)).Number(3, turn));

    public static byte[] Notice(string text) => Wrap(7, new ProtoWriter().String(1, text));

    /// <summary>The entity's one call is <c>Do</c>, with arguments of the shape <paramref name="args"/>.</summary>
    public static byte[] FirstFrame(
        Part part, byte entity = 1, byte[]? edits = null, ProtoWriter? args = null, Part takenBy = Part.Base)
    {
        var field = new ProtoWriter().String(1, "Bag").String(2, "items");
        var kind = new ProtoWriter().String(1, $"Kind{entity}").Message(2, field)
            .Message(3, new ProtoWriter().String(1, "Do").Number(2, (ulong)takenBy).Message(3, args));
        var enter = new ProtoWriter().Bytes(2, Entity(entity)).Bytes(5, edits);
        return Wrap(2, Frame(part).Bool(4, true).Message(5, new ProtoWriter().Message(2, kind)).Message(8, enter));
    }

    /// <summary>Puts the player at the origin of a space with 10 ticks a second and a precision of 1 m.</summary>
    public static byte[] EnterSpace(ulong tick)
    {
        // ProtoWriter has no floats, so this is field 3 with the value 1.0.
        byte[] precision = [0x1d, 0x00, 0x00, 0x80, 0x3f];
        byte[] space = [.. new ProtoWriter().Number(2, 10).Bytes(5, Entity(9)).ToArray(), .. precision];
        var schema = new ProtoWriter().Message(2, new ProtoWriter().String(1, "Kind1"));
        var enter = new ProtoWriter().Bytes(2, Entity(1));
        return Wrap(2, Frame(Part.Cell).Number(2, tick).Bool(4, true).Message(5, schema).Bytes(6, space).Message(8, enter));
    }

    /// <summary>The player moves by <paramref name="x"/>, which is under 64. With 0 the frame has no entry for it.</summary>
    public static byte[] Tick(ulong tick, byte x = 0) =>
        Wrap(2, Frame(Part.Cell).Number(2, tick).Bytes(9, x == 0 ? null : [MoveFlag.X, (byte)(x * 2)]));

    public static ProtoWriter Shape(string type, params (string Name, ProtoWriter Shape)[] members)
    {
        var shape = new ProtoWriter().String(1, type);
        foreach (var member in members) shape.Message(3, new ProtoWriter().String(1, member.Name).Message(2, member.Shape));
        return shape;
    }

    public static ProtoWriter Named(this ProtoWriter shape, string name) => shape.String(2, name);

    public static byte[] Update(byte[] edits) => Wrap(2, Frame(Part.Base).Message(10, new ProtoWriter().Bytes(2, edits)));

    public static byte[] Ran(ulong lastCall, Part part = Part.Base) => Wrap(2, Frame(part).Number(3, lastCall));

    public static byte[] Reply(ulong number, Value value) =>
        Event(1, new ProtoWriter().Number(1, number).Bytes(2, Packer.Pack(value)));

    public static byte[] Refusal(ulong number, ulong outcome = 0) =>
        Event(1, new ProtoWriter().Number(1, number).Message(3, new ProtoWriter().String(1, "no").Number(5, outcome)));

    public static byte[] Call(string name) => Event(2, new ProtoWriter().String(1, name).Bytes(2, [0x80]));

    private static byte[] Event(int field, ProtoWriter body) =>
        Wrap(2, Frame(Part.Base).Message(11, new ProtoWriter().Message(field, body)));

    private static ProtoWriter Frame(Part part) => new ProtoWriter().Number(1, (ulong)part);

    private static byte[] Wrap(int field, ProtoWriter body) => new ProtoWriter().Message(field, body).ToArray();
}
