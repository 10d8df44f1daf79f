using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>Looks into a message that a client has sent.</summary>
internal sealed class Fields(ReadOnlyMemory<byte> message)
{
    public bool Has(ulong number) => Find(number).Count > 0;

    public ulong Number(ulong number) => Find(number).Select(field => field.UInt64).LastOrDefault();

    public byte[] Bytes(ulong number) => Find(number).Select(field => field.Bytes).LastOrDefault().ToArray();

    public string Text(ulong number) => Cursor.Text(Bytes(number));

    public string Hex(ulong number) => Convert.ToHexString(Bytes(number)).ToLowerInvariant();

    public Fields Message(ulong number) => Messages(number).Single();

    public IEnumerable<Fields> Messages(ulong number) => Find(number).Select(field => new Fields(field.Bytes));

    private List<ProtoReader> Find(ulong number)
    {
        var found = new List<ProtoReader>();
        for (var field = new ProtoReader(message); field.Next();)
        {
            if (field.FieldNumber == number) found.Add(field);
        }
        return found;
    }
}
