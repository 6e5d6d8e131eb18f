module.exports = { ...require('../../jest.config'), rootDir: '../..', roots: [__dirname] };
