using Arena;
using Cellmesh.Motion;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>A predicted player who has entered a space at tick 100, with the test for its server.</summary>
internal sealed class Match : IDisposable
{
    public const int TickHz = 16;
    private const double TickMicros = 1e6 / TickHz;

    public Match(bool rewinds = false)
    {
        Rewinds = rewinds;
        // An input of 1 moves the player by a metre.
        Prediction = new(Client, Controls.FromValue, (at, input, seconds) => new Position(at.X + input.X * seconds * TickHz, at.Y, at.Z));
        Enter(1, Ack());
        Play(0);
    }

    public Script Script { get; } = Script.Ready();
    public Client Client => Script.Client;
    public Prediction<Controls> Prediction { get; }
    public bool Rewinds { get; set; }
    public ulong Tick { get; set; } = 100;

    public List<Fields> Calls => Script.Connection.Sent.SelectMany(sent => new Fields(sent).Messages(ClientMessageFields.Call)).ToList();

    public static byte[] Ack(int lastCall = 0, float x = 0, float z = 0, uint spare = 0) =>
    [
        .. new ProtoWriter().Number(InputAckFields.LastCall, (ulong)lastCall).Number(InputAckFields.Spare, spare).ToArray(),
        .. Float(InputAckFields.X, x),
        .. Float(InputAckFields.Z, z),
    ];

    /// <summary>Starts the view afresh. Without an ack, the player is in no space.</summary>
    public void Enter(byte player, byte[]? ack)
    {
        var call = new ProtoWriter().String(ExposedCallFields.Name, "Controls").Number(ExposedCallFields.Part, (ulong)Part.Cell);
        var kind = new ProtoWriter().String(KindFields.Name, "Hero").Message(KindFields.Calls, call);
        var frame = CellFrame(ack).Bool(FrameFields.Reset, true)
            .Message(FrameFields.Schema, new ProtoWriter().Message(SchemaFields.Kinds, kind))
            .Message(FrameFields.Enters, new ProtoWriter().Bytes(EnterFields.Entity, Messages.Entity(player)));

        var space = new ProtoWriter().Number(SpaceFields.TickHz, TickHz).Bytes(SpaceFields.Entity, Messages.Entity(9))
            .Bool(SpaceFields.Rewinds, Rewinds);
        if (ack is not null) frame.Bytes(FrameFields.Space, [.. space.ToArray(), .. Float(SpaceFields.Precision, 1)]);
        Receive(frame);
    }

    /// <summary>The next tick's frame, in which the player's rounded position moves by <paramref name="x"/>.</summary>
    public void Frame(byte[] ack, byte x = 0)
    {
        Tick++;
        Receive(CellFrame(ack).Bytes(FrameFields.Moves, x == 0 ? null : [MoveFlag.X, (byte)(x * 2)]));
    }

    public void Pass(double ticks) => Script.NowMicros += (long)Math.Round(ticks * TickMicros);

    /// <summary>Runs one turn of the game's loop after so many ticks, and returns how many inputs it asked for.</summary>
    public int Play(double ticks, Controls? input = null)
    {
        var asked = 0;
        Pass(ticks);
        Script.Game.Poll();
        Prediction.Update(() =>
        {
            asked++;
            return input ?? new Controls { X = 1 };
        });
        return asked;
    }

    /// <summary>Runs a turn in each of so many ticks.</summary>
    public int PlayEach(int ticks) => Enumerable.Range(0, ticks).Sum(_ => Play(1));

    public void Dispose() => Script.Dispose();

    /// <summary>ProtoWriter has no floats, because a client sends none.</summary>
    private static byte[] Float(int field, float value) =>
        [(byte)((field << WireType.Bits) | WireType.Fixed32), .. BitConverter.GetBytes(value)];

    private ProtoWriter CellFrame(byte[]? ack) =>
        new ProtoWriter().Number(FrameFields.Part, (ulong)Part.Cell).Number(FrameFields.Tick, Tick).Bytes(FrameFields.InputAck, ack);

    private void Receive(ProtoWriter frame) => Script.Receive(new ProtoWriter().Message(ServerMessageFields.Frame, frame).ToArray());
}
