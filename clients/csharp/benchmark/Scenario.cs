using System.Buffers.Binary;
using System.Diagnostics;
using Cellmesh.State;
using Cellmesh.Wire;

namespace Cellmesh.Benchmark;

/// <summary>A reset frame in which the entities enter, and then frames in which all move and one in ten changes its health.</summary>
internal sealed class Scenario
{
    /// <summary>How many frames follow the reset.</summary>
    private const int Ticks = 1000;

    /// <summary>Each entity's health changes once in this many ticks, to the number of the tick.</summary>
    private const int HealthPeriod = 10;
    private const int TickHz = 20;
    private const float Precision = 0.25f;
    private const int NameField = 0;
    private const int HealthField = 1;
    private readonly int count;
    private readonly List<byte[]> frames = [];

    public Scenario(int count)
    {
        this.count = count;
        frames.Add(ResetFrame());
        for (var tick = 1; tick <= Ticks; tick++) frames.Add(TickFrame(tick));
    }

    /// <summary>Plays the frames on a new replica, and returns the nanoseconds per entity update.</summary>
    public double Play()
    {
        var world = new World((_, _) => { }, (_, _) => { }, _ => { });
        var watch = Stopwatch.StartNew();
        foreach (var bytes in frames)
        {
            var frame = (Frame)ServerMessage.Read(bytes)!;
            world.Apply(frame, ArrivalMicros((int)frame.Tick));
        }
        watch.Stop();

        CheckEndState(world);
        return watch.Elapsed.TotalNanoseconds / (frames.Count * count);
    }

    private static long ArrivalMicros(int tick) => tick * 1_000_000L / TickHz;

    private static byte[] IdOf(int shortId)
    {
        var bytes = new byte[16];
        BinaryPrimitives.WriteInt32BigEndian(bytes, shortId + 1);
        return bytes;
    }

    private static Position PositionAt(int shortId, int tick) =>
        new((shortId + 3 * tick) * Precision, 0, -2 * tick * Precision, tick % 256 / 128.0 * Math.PI);

    private static byte[] Edit(int field, int kind, Value value) =>
        Packer.Pack(Value.List([field << HeadBits.EditKind | kind, value]));

    private static ProtoWriter Field(string component, string name, string type) => new ProtoWriter()
        .String(FieldFields.Component, component)
        .String(FieldFields.Name, name)
        .Message(FieldFields.Shape, new ProtoWriter().String(ShapeFields.Type, type));

    private static byte[] Space()
    {
        // No message from a client has a float, so ProtoWriter cannot write one.
        var precision = new byte[5];
        precision[0] = SpaceFields.Precision << WireType.Bits | WireType.Fixed32;
        BinaryPrimitives.WriteSingleLittleEndian(precision.AsSpan(1), Precision);

        var space = new ProtoWriter().Number(SpaceFields.TickHz, TickHz).Bytes(SpaceFields.Entity, new byte[16]);
        return [.. space.ToArray(), .. precision];
    }

    private static byte[] Wrap(ProtoWriter frame) => new ProtoWriter().Message(ServerMessageFields.Frame, frame).ToArray();

    private static void Expect<T>(T expected, T actual)
    {
        if (!Equals(expected, actual)) throw new InvalidOperationException($"The replica has {actual} in place of {expected}.");
    }

    private byte[] ResetFrame()
    {
        var kind = new ProtoWriter()
            .String(KindFields.Name, "Monster")
            .Message(KindFields.Fields, Field("Label", "name", "string"))
            .Message(KindFields.Fields, Field("Vitals", "health", "u32"));
        var frame = new ProtoWriter()
            .Number(FrameFields.Part, (ulong)Part.Cell)
            .Bool(FrameFields.Reset, true)
            .Message(FrameFields.Schema, new ProtoWriter().Message(SchemaFields.Kinds, kind))
            .Bytes(FrameFields.Space, Space());

        for (var shortId = 0; shortId < count; shortId++)
        {
            var zigzagX = (ulong)shortId * 2;
            byte[] edits = [.. Edit(NameField, EditKind.Added, $"Monster {shortId}"), .. Edit(HealthField, EditKind.Added, 0)];
            var enter = new ProtoWriter()
                .Number(EnterFields.ShortId, (ulong)shortId)
                .Bytes(EnterFields.Entity, IdOf(shortId))
                .Message(EnterFields.Pose, new ProtoWriter().Number(PoseFields.X, zigzagX))
                .Bytes(EnterFields.Edits, edits);
            frame.Message(FrameFields.Enters, enter);
        }
        return Wrap(frame);
    }

    private byte[] TickFrame(int tick)
    {
        // By +3 in x and -2 in z, as zigzag varints.
        byte[] move = [MoveFlag.X | MoveFlag.Z | MoveFlag.Facing, 6, 3, (byte)tick];
        var moves = new List<byte>();
        for (var shortId = 0; shortId < count; shortId++) moves.AddRange(move);

        var frame = new ProtoWriter()
            .Number(FrameFields.Part, (ulong)Part.Cell)
            .Number(FrameFields.Tick, (ulong)tick)
            .Bytes(FrameFields.Moves, moves.ToArray());
        for (var shortId = 0; shortId < count; shortId++)
        {
            if ((tick + shortId) % HealthPeriod != 0) continue;

            var update = new ProtoWriter()
                .Number(UpdateFields.ShortId, (ulong)shortId)
                .Bytes(UpdateFields.Edits, Edit(HealthField, EditKind.Modified, tick));
            frame.Message(FrameFields.Updates, update);
        }
        return Wrap(frame);
    }

    private void CheckEndState(World world)
    {
        world.Advance(ArrivalMicros(Ticks));
        Expect(count, world.InView.Count);
        for (var shortId = 0; shortId < count; shortId++)
        {
            var replica = world.InView[EntityId.Read(IdOf(shortId))];
            Expect<Value?>($"Monster {shortId}", replica.Get("Label", "name"));
            Expect<Value?>(Ticks - (Ticks + shortId) % HealthPeriod, replica.Get("Vitals", "health"));
            Expect(PositionAt(shortId, Ticks), replica.Position);
            Expect(PositionAt(shortId, Ticks - 2), replica.SmoothPosition);
        }
    }
}
